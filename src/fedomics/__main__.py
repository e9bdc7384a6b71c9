from fedomics.cli import main

main()

"""`fedomics ui`: a local web page over the same functions as the command line."""

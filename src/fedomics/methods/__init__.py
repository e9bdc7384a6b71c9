"""The algorithms. Each is one function that every party runs on its own samples."""

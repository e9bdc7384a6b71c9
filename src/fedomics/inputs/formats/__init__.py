"""Readers for the files that sites have. They give tables as they are; what a study needs is checked elsewhere."""

"""A site's files and tables, read and checked once, at the edge."""

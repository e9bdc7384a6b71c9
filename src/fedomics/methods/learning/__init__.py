"""Learning across sites: principal components, clusters and a classifier."""

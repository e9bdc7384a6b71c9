"""One federated linear model, and the methods built on it."""

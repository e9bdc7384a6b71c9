"""The study file and its formulas."""

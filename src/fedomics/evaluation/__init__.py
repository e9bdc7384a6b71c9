"""How close federation, and meta-analysis of per-site fits, come to the pooled analysis of data held in one place."""

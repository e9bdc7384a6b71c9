"""edgeR, federated: one file per statistical step. `lrt.py` is the table of contents."""

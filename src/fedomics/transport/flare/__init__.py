"""Carriers on NVIDIA FLARE, which the extra `network` installs. Beside these, only `network/job.py` imports it."""

"""Ways to carry opaque bytes between the hub and each party."""

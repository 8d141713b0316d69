"""PMGC-SimVP in PyTorch: the peer for timings, and an independent check of the model."""

"""Hourly series, causal drivers, splits and the simulated sample. Nothing here loads JAX."""

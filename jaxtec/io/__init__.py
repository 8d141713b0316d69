"""Files to xarray and back. Nothing here loads JAX."""

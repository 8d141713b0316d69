"""Networks, priors and the wrapper that joins them."""

"""IONEX 1.0 and 1.1, the exchange format for ionosphere maps."""

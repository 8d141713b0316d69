"""Classical time-series models, fitted to every cell at once at each origin."""

"""Forecasts without a trained network. Each is a model by itself, and a base for any network."""

"""One interface for every model, and the model file."""

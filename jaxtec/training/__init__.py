"""Losses, the jitted step, the loop and checkpoints."""

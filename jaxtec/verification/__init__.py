"""Scores as sums, their groupings, bootstrap intervals and driver attribution."""

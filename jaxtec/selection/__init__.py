"""The four-step choice of drivers: importance, redundancy, physical priority and validation."""

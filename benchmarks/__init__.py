"""Speed measurements against other libraries; run `python -m benchmarks.speed`."""

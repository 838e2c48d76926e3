"""Benchmarks. `python -m benchmarks` runs them all, and `python -m benchmarks batch` one."""

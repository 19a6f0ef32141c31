"""Benchmarks of ear recognition. Run each as `PYTHONPATH=benchmarks python -m ears.NAME`."""

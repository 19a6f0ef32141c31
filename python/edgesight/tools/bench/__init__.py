"""Measures speed, memory and cost."""

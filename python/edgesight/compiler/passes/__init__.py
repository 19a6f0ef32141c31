"""Rewrites of the graph that leave its results as they are."""

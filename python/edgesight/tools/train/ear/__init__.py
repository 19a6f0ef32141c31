"""Trains EdgeEar, the ear recogniser."""

"""The time and memory of each feature."""

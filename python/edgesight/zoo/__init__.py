"""Manifests, and finding the weights that they name."""

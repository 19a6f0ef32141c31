"""Writes bundles. docs/bundles.md describes the format."""

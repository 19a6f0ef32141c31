"""Scoring detectors on public data sets."""

"""Recognising people by their ears."""

"""Hides heads, in still images and in video."""

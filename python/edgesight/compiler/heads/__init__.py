"""Finds where the scores, boxes and landmarks of a detector lie in its last maps."""

"""The errors and speed of ear recognition."""

"""The people whom a recogniser knows."""

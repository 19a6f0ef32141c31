"""Chooses the type of each map, and turns weights into the numbers that kernels take."""

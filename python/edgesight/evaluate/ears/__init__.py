"""Scoring a recogniser on a folder of people."""

from edgesight.evaluate.ears.curve import false_match_curve
from edgesight.evaluate.ears.people import find_people
from edgesight.evaluate.ears.uerc import uerc_scores

__all__ = ["false_match_curve", "find_people", "uerc_scores"]

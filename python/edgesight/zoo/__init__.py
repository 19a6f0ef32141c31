"""Finds, downloads and caches weights and bundles."""

import os

# The manifests that come with edgesight: inside a wheel, or at the top of a checkout. The embedded
# model is found without pathlib, which is slow to import.
_PACKAGE = os.path.realpath(f"{__file__}/../..")
_IN_WHEEL, _IN_CHECKOUT = f"{_PACKAGE}/models", f"{_PACKAGE}/../../models"
ZOO_FOLDER = os.path.normpath(_IN_WHEEL if os.path.isdir(_IN_WHEEL) else _IN_CHECKOUT)  # noqa: PTH112

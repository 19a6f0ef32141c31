"""What both kinds of training take images to be."""

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
LUMA = np.array([0.299, 0.587, 0.114])  # of red, green and blue

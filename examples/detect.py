"""Finds the faces in a raw camera frame, with nothing installed but edgesight and numpy.

ffmpeg -i photo.jpg -s 640x480 -pix_fmt nv12 -f rawvideo frame.nv12
python detect.py frame.nv12 640 480 [BUNDLE]
"""

import sys
from pathlib import Path

import edgesight as es
import numpy as np

if len(sys.argv) not in (4, 5):
    sys.exit("usage: detect.py NV12_FILE WIDTH HEIGHT [BUNDLE]")
path, width, height = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])

# An app may hold a model as bytes rather than as a file. None is the embedded detector.
bundle = Path(sys.argv[4]).read_bytes() if sys.argv[4:] else None
detector = es.Detector(bundle, threads=2)

frame = np.fromfile(path, np.uint8).reshape(height * 3 // 2, width)
for face in detector.detect(frame, pixel_format="nv12"):
    print(*(f"{side:.1f}" for side in face.xyxy), f"{face.confidence:.3f}")

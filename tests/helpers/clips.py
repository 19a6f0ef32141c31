"""Small videos for tests, written and read by OpenCV alone."""

import cv2
import numpy as np


def write_clip(path, frames, fps=10, codec="MJPG"):
    writer = cv2.VideoWriter(
        str(path), cv2.CAP_FFMPEG, cv2.VideoWriter_fourcc(*codec), fps, frames[0].shape[1::-1]
    )
    for frame in frames:
        writer.write(np.ascontiguousarray(frame))
    writer.release()
    return path


def read_clip(path):
    capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG)
    frames = []
    while (frame := capture.read()[1]) is not None:
        frames.append(frame)
    return frames


def portrait(photo, side=96):
    """The photo's head, with a face half as wide as this."""
    return cv2.resize(photo[40:340, 120:420], (side, side), interpolation=cv2.INTER_AREA)


def scene(photo, *places, size=(320, 160), side=96):
    """A gray frame with the portrait's corner at each place."""
    frame = np.full((size[1], size[0], 3), 110, np.uint8)
    for x, y in places:
        frame[y : y + side, x : x + side] = portrait(photo, side)
    return frame


def walk(photo, count=20):
    return [scene(photo, (10 + 8 * i, 30)) for i in range(count)]


def detail(image):
    """How much is left that a face could be known by."""
    return np.abs(cv2.Laplacian(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.CV_32F)).mean()

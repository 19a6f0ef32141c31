"""Every layout of pixels gives the same faces; what is ambiguous is refused."""

import cv2
import edgesight as es
import numpy as np
import pytest
from edgesight import _core
from edgesight.core.frames import to_frame
from support import PHOTO_FACE, assert_identical, assert_one_face


@pytest.fixture(params=["auto", (400, 300)], ids=["own size", "resized"])
def detect(request, nano):
    return nano.replace(size=request.param).detect


def padded(rows, spare):
    """The same values, as a view of longer rows."""
    wide = np.full((len(rows), rows.shape[1] + spare, *rows.shape[2:]), 77, rows.dtype)
    wide[:, : rows.shape[1]] = rows
    return wide[:, : rows.shape[1]]


LAYOUTS = {
    "rgb": lambda x: (x[..., ::-1].copy(), "rgb"),
    "reversed channels": lambda x: (x[..., ::-1], "rgb"),
    "bgra": lambda x: (np.dstack([x, x[..., 0]]), "bgr"),
    "rgba": lambda x: (np.dstack([x[..., ::-1], x[..., 0]]), "rgb"),
    "padded rows": lambda x: (padded(x, 5), "bgr"),
    "every other pixel": lambda x: (x.repeat(2, 0).repeat(2, 1)[::2, ::2], "bgr"),
    "negative strides": lambda x: (x[::-1, ::-1].copy()[::-1, ::-1], "bgr"),
    "fortran": lambda x: (np.asfortranarray(x), "bgr"),
    "planar": lambda x: (x.transpose(2, 0, 1).copy().transpose(1, 2, 0), "bgr"),
    "uint16": lambda x: (x.astype(np.uint16) * 257, "bgr"),
    "big-endian": lambda x: ((x.astype(np.uint16) * 257).astype(">u2"), "bgr"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_are_identical(layout, detect, photo):
    assert_identical(detect(*LAYOUTS[layout](photo)), detect(photo))


def test_bit_depth(detect, photo):
    twelve_bits = np.rint(photo * (4095 / 255)).astype(np.uint16)
    assert_identical(detect(twelve_bits, bit_depth=12), detect(photo))
    assert_identical(detect(twelve_bits), detect(photo))
    twelve_bits[1, 1] = 65535  # one sample is enough to show that all bits are in use
    assert to_frame(twelve_bits).wide_bits == 16


def test_gray(detect, photo):
    gray = cv2.cvtColor(photo, cv2.COLOR_BGR2GRAY)
    assert_one_face(detect(gray)[:1], PHOTO_FACE)
    for image in (gray, gray[..., None]):
        assert_identical(detect(image), detect(np.dstack([gray] * 3)))


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_rotation_and_mirror_give_upright_coordinates(rotation, mirror, detect, photo):
    def as_stored(upright):
        return np.rot90(upright[:, ::-1] if mirror else upright, rotation // 90).copy()

    assert_identical(detect(as_stored(photo), rotation=rotation, mirror=mirror), detect(photo))
    # With odd sides, subsampled chroma starts half a sample off when it is read backwards.
    y, u, v = (as_stored(x) for x in cv2.split(cv2.cvtColor(photo[:479, :639], cv2.COLOR_BGR2YUV)))
    halves = [x[::2, ::2] for x in (u, v)]
    whole = [x.repeat(2, 0).repeat(2, 1)[: len(y), : y.shape[1]] for x in halves]
    found = [detect(es.Planes(y, *x), rotation=rotation, mirror=mirror) for x in (halves, whole)]
    assert_identical(*found)


@pytest.mark.parametrize("size", ["auto", (500, 190), (250, 94), (150, 57)])
@pytest.mark.parametrize("rotation", [90, 270])
def test_long_turned_rows(rotation, size, photo):
    """Each size reads a turned image in another way."""
    detect = es.Detector(threads=2).replace(size=size, score_threshold=0.05).detect
    wide = np.hstack([photo, photo])[:470, :1250]

    def stored(upright):
        return np.rot90(upright, rotation // 90).copy()

    assert_identical(detect(stored(wide), rotation=rotation), detect(wide))
    assert_identical(detect(stored(wide * np.uint16(257)), rotation=rotation), detect(wide))
    y, u, v = cv2.split(cv2.cvtColor(wide, cv2.COLOR_BGR2YUV))
    planes = y, u[::2, ::2], v[::2, ::2]
    turned = es.Planes(*map(stored, planes))
    assert_identical(detect(turned, rotation=rotation), detect(es.Planes(*planes)))


@pytest.fixture(scope="module")
def yuv(photo):
    i420 = cv2.cvtColor(photo, cv2.COLOR_BGR2YUV_I420)
    return i420[:480], *i420[480:].reshape(2, 240, 320)


def as_seen(planes):
    """The pixels that a network is given."""
    return _core.to_bgr(to_frame(planes)).astype(int)


def test_yuv_agrees_with_opencv(photo, yuv):
    converted = cv2.cvtColor(cv2.cvtColor(photo, cv2.COLOR_BGR2YUV_I420), cv2.COLOR_YUV2BGR_I420)
    assert np.abs(as_seen(es.Planes(*yuv)) - converted).max() <= 1


@pytest.mark.parametrize("spare", [0, 64])
def test_yuv_layouts_are_identical(spare, detect, yuv):
    y, u, v = yuv
    i420 = np.vstack(
        [padded(y, spare).base, *(padded(x, spare // 2).base.reshape(120, -1) for x in (u, v))]
    )
    frames = {
        "nv12": padded(np.vstack([y, np.dstack([u, v]).reshape(240, 640)]), spare),
        "nv21": padded(np.vstack([y, np.dstack([v, u]).reshape(240, 640)]), spare),
        "i420": i420[:, :640],
        "yuyv": padded(np.dstack([y, np.dstack([u, v]).reshape(240, 640).repeat(2, 0)]), spare),
    }
    for pixel_format, frame in frames.items():
        assert_identical(detect(frame, pixel_format), detect(es.Planes(y, u, v)))


def test_planes_may_be_views_of_one_camera_buffer(detect, yuv):
    y, u, v = yuv
    buffer = np.zeros((512 + 240, 704), np.uint8)
    views = buffer[:480, :640], buffer[512:, 1:640:2], buffer[512:, 0:640:2]
    for view, plane in zip(views, yuv, strict=True):
        view[:] = plane
    assert_identical(detect(es.Planes(*views)), detect(es.Planes(y, u, v)))


@pytest.mark.parametrize("matrix", ["bt601", "bt709"])
@pytest.mark.parametrize("value_range", ["limited", "full"])
def test_ranges_and_matrices(value_range, matrix, photo):
    red, blue = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722)}[matrix]
    luma = photo @ np.array([blue, 1 - red - blue, red])
    black, y_gain, gain = (16, 219 / 255, 224 / 255) if value_range == "limited" else (0, 1, 1)
    u, v = (128 + gain * (photo[..., c] - luma) / (2 - 2 * k) for c, k in ((0, blue), (2, red)))
    planes = [np.rint(x).clip(0, 255).astype(np.uint8) for x in (black + y_gain * luma, u, v)]
    assert np.abs(as_seen(es.Planes(*planes, value_range, matrix)) - photo).max() <= 2


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.zeros((9, 9, 3), np.float32), {}, "float32.*0-1.*0-255"),
        (np.full((9, 9, 3), np.nan), {}, "NaN"),
        (np.zeros((9, 9, 3), np.int64), {}, "int64.*uint8"),
        (np.zeros((3, 90, 90), np.uint8), {}, r"channels first.*transpose\(1, 2, 0\)"),
        (np.zeros((2, 9, 9, 3), np.uint8), {}, "detect_batch"),
        (np.zeros((9, 10, 2), np.uint8), {}, "yuyv"),
        (np.zeros((0, 0, 3), np.uint8), {}, "no pixels"),
        (np.zeros((10, 10), np.uint8), {"pixel_format": "nv12"}, "3 // 2"),
        (np.zeros((9, 9, 3), np.uint8), {"pixel_format": "yuyv"}, "width, 2"),
        (np.zeros((9, 9, 3), np.uint8), {"pixel_format": "hsv"}, "pixel_format must be"),
        (np.zeros((9, 9, 3), np.uint8), {"rotation": 45}, "rotation"),
        (np.zeros((9, 9, 3), np.uint8), {"bit_depth": 10}, "uint16"),
        (np.zeros((9, 9, 3), np.uint16), {"bit_depth": 20}, "8 to 16"),
        (es.Planes(*(np.zeros((n, n), np.uint8) for n in (8, 3, 3))), {}, "half as large"),
        (None, {}, "None.*imread"),
        ([[1, 2]], {}, "not list"),
    ],
)
def test_unclear_images_are_refused_with_the_fix(image, options, message, nano):
    with pytest.raises(es.EdgesightError, match=message):
        nano.detect(image, **options)

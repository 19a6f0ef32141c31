"""Faces and frames of every size."""

import cv2
import edgesight as es
import numpy as np
import pytest
from edgesight.core.geometry import box_overlaps
from support import PHOTO_FACE, ZOO, assert_one_face

# One model for each way of sizing: padded, stretched by its authors, and taken as it is.
SIZINGS = ["nano", "ulfg-slim-320", "faceboxes"]


def framed(photo, face_width, size):
    """The photo's face at that width, in the middle of a frame, and its box there."""
    scale = face_width / 150
    smooth = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    resized = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=smooth)
    x, y = np.rint(np.divide(size, 2) - (PHOTO_FACE[:2] + PHOTO_FACE[2:]) / 2 * scale)
    frame = cv2.warpAffine(resized, np.array([[1, 0, x], [0, 1, y]]), size, borderValue=(120,) * 3)
    return frame, np.clip(PHOTO_FACE * scale + np.array([x, y, x, y]), 0, size * 2)


@pytest.mark.parametrize("width", [20, 24, 32, 50, 80, 120, 180, 240, 300, 350, 390, 440, 500, 640])
@pytest.mark.parametrize("name", ["nano", "yunet-s"])
def test_faces_are_found_from_20_pixels_to_frame_filling(name, width, load, photo):
    frame, box = framed(photo, width, (640, 480))
    assert_one_face(load(name).detect(frame), box, 0.5)


@pytest.mark.parametrize("name", ["nano", *ZOO])
def test_large_faces_are_found_once(name, load, photo):
    faces = load(name).detect(cv2.resize(photo, None, fx=6, fy=6))
    if name == "nano":  # as its card says, it also reports the helmet, in the lower right corner
        faces = faces[(faces.xyxy[:, :2] < (480 * 6, 340 * 6)).any(axis=1)]
    assert_one_face(faces, PHOTO_FACE * 6, 0.6)
    for width, size in ((1500, (4000, 3000)), (390, (640, 480)), (880, (1920, 1080))):
        frame, box = framed(photo, width, size)
        assert_one_face(load(name).detect(frame), box, 0.55)


def test_a_small_face_in_front_of_a_huge_one_is_kept(detector, photo):
    frame, _ = framed(photo, 880, (1920, 1080))
    frame[800:950, 1150:1300] = framed(photo, 60, (150, 150))[0]
    assert len(detector.detect(frame)) == 2


@pytest.mark.parametrize(
    ("name", "backend"),
    [(name, "native") for name in ("nano", *ZOO)] + [(name, "onnxruntime") for name in SIZINGS],
)
def test_odd_frames_give_a_result(name, backend, load, photo):
    for size in ("auto", "published", (100, 70)):
        detector = load(name, backend=backend).replace(size=size, score_threshold=0.05)
        for width, height in ((1, 1), (70, 154), (641, 479), (4000, 3), (3, 4000)):
            boxes = detector.detect(cv2.resize(photo, (width, height))).xyxy
            assert (boxes >= 0).all() and (boxes[:, 2:] <= [width, height]).all()
            assert (boxes[:, 2:] - boxes[:, :2] >= 1).all()


@pytest.mark.parametrize("name", SIZINGS)
@pytest.mark.parametrize("size", [(3000, 300), (300, 3000)])
def test_wide_and_tall_frames_keep_their_proportions(name, size, load, photo):
    frame, box = framed(photo, 150, size)
    assert_one_face(load(name).detect(frame), box)


def test_a_face_partly_outside_is_cut_to_the_image(nano, photo):
    image = photo[130:, 230:]
    x1, y1, x2, y2 = nano.detect(image).xyxy[0].astype(int)
    assert min(x1, y1) == 0 and image[y1:y2, x1:x2].size > 0


def test_plan_describes_the_passes(detector):
    fine, coarse = detector.plan(640, 480).passes
    assert (fine.size, fine.keeps_from) == ((640, 480), 0)
    assert np.prod(coarse.size) < 0.1 * 640 * 480 and coarse.keeps_from > 200
    shrunk = detector.plan(4000, 3000)
    assert np.prod(shrunk.passes[0].content[2:]) == pytest.approx(1920 * 1088, rel=0.01)
    assert shrunk.smallest_face == pytest.approx(20 * 4000 / shrunk.passes[0].content[2], rel=0.01)
    assert len(detector.replace(size="published").plan(4000, 3000).passes) == 1


@pytest.mark.parametrize("min_face", [10, 60, 140])
@pytest.mark.parametrize("name", ["nano", "yunet-s"])
def test_min_face_sets_the_scale_and_is_found(name, min_face, load, photo):
    sized = load(name).replace(min_face=min_face)
    assert sized.plan(640, 480).smallest_face == pytest.approx(min_face, rel=0.02)
    frame, box = framed(photo, min_face * 1.2, (640, 480))
    assert_one_face(sized.detect(frame), box, 0.5)


def test_a_given_size_letterboxes(nano, photo):
    sized = nano.replace(size=(320, 320))
    assert sized.plan(640, 480).passes[0].content == (0, 0, 320, 240)
    assert_one_face(sized.detect(photo), PHOTO_FACE)


@pytest.mark.parametrize("name", ["yunet-s", "faceboxes"])
def test_max_pixels_bounds_the_padded_input_and_uses_most_of_it(name, load, photo):
    budgeted = load(name).replace(max_pixels=80_000)
    for width, height in np.random.default_rng(0).integers(1, 5000, (300, 2)).tolist():
        (only,) = budgeted.plan(width, height).passes
        assert np.prod(only.size) <= 80_000 and only.content[2] <= width
        if 300 < width < 2 * height < 4 * width and height > 300:
            assert np.prod(only.content[2:]) > 60_000
            assert abs(np.log(only.content[2] / width * height / only.content[3])) < np.log(1.09)
    assert_one_face(budgeted.detect(photo), PHOTO_FACE, 0.6)


def test_a_scale_is_the_same_as_resizing_first(detector, photo):
    single = detector.replace(size="published")
    expected = single.detect(cv2.resize(photo, None, fx=0.5, fy=0.5))
    np.testing.assert_allclose(
        single.replace(scales=[0.5]).detect(photo).xyxy, 2 * expected.xyxy, atol=2
    )


@pytest.mark.parametrize("name", ["yunet-s", "ulfg-slim-320"])
def test_scales_add_the_faces_that_one_pass_misses(name, load, photo):
    frame, large = framed(photo, 150, (640, 480))
    frame[:64, :64], small = framed(photo, 8, (64, 64))
    single = load(name).replace(size="published")
    assert_one_face(single.detect(frame), large, 0.6)
    faces = single.replace(scales=(1, 5)).detect(frame)
    assert box_overlaps(np.array([large, small]), faces.xyxy).max(axis=1).min() > 0.5


def test_a_flipped_pass_is_mapped_back_with_its_landmarks(detector, photo):
    both = detector.replace(flip=True, nms_threshold=1.0).detect(photo)
    mirrored = detector.detect(photo[:, ::-1])
    (twin,) = both[both.confidence == mirrored.confidence[0]][:1]
    x1, y1, x2, y2 = mirrored.xyxy[0]
    np.testing.assert_allclose(twin.xyxy, [640 - x2, y1, 640 - x1, y2], atol=1e-3)
    points = mirrored.landmarks[0, [1, 0, 2, 4, 3]] * (-1, 1) + (640, 0)
    np.testing.assert_allclose(twin.landmarks, points, atol=1e-3)
    assert_one_face(detector.replace(flip=True, scales=(0.5, 1)).detect(photo), PHOTO_FACE)


@pytest.mark.parametrize(
    "settings",
    [
        *({"scales": scales} for scales in ([], 2, "12", [0], [np.nan], range(1, 18))),
        *({"max_pixels": pixels} for pixels in (0, 100, np.nan, 1e9)),
        {"max_pixels": 80_000, "flip": True},
        {"max_pixels": 80_000, "size": "published"},
    ],
)
def test_bad_scales_and_budgets_are_refused(settings, nano):
    with pytest.raises(es.ArgumentError, match=next(iter(settings))):
        nano.replace(**settings)


def test_inputs_past_the_limits_are_refused():
    def huge(width, height):
        return np.broadcast_to(np.uint8(0), (height, width, 3))

    detector = es.Detector()
    for size in ((25_000, 10_001), (70_000, 1)):
        with pytest.raises(es.ImageError, match="250 megapixels and 65,535"):
            detector.detect(huge(*size))
    with pytest.raises(es.ImageError, match="64 megapixels"):
        detector.replace(size="published").detect(huge(10_000, 10_000))
    for min_face in (1, 1e-30):
        with pytest.raises(es.ImageError, match="1,000 megapixels"):
            detector.replace(min_face=min_face).detect(huge(4000, 3000))
    assert len(detector.detect(huge(16_384, 12_288))) == 0


@pytest.mark.parametrize(
    ("size", "zoom"),
    [((16_384, 12_288), 1), ((9000, 7201), 1), ((4000, 3000), 7.3), ((60_000, 9), 2)],
)
def test_tiles_are_bounded_and_hold_every_face_whole(size, zoom):
    smallest = es.Detector().plan(640, 480).smallest_face
    plan = es.Detector(min_face=smallest / zoom).plan(*size)
    assert plan.smallest_face == pytest.approx(smallest / zoom, rel=0.01)
    tiles = [x for x in plan.passes if not x.keeps_from]
    assert max(max(x.size) for x in tiles) < 4200
    assert sum(np.prod(x.content[2:]) for x in tiles) < 1.3 * np.prod(size) * zoom**2
    starts, lengths = np.hsplit(np.array([x.source for x in tiles]), 2)
    assert starts.min() == 0 and tuple((starts + lengths).max(0)) == size
    # Larger faces than this are left to the first coarse pass.
    side = np.minimum(1.25 * plan.passes[len(tiles)].keeps_from if size[1] > 9 else 9, size)
    corners = np.random.default_rng(0).uniform(0, size - side, (5000, 1, 2))
    assert ((corners >= starts) & (corners + side <= starts + lengths)).all(2).any(1).all()


def test_faces_on_the_seams_of_tiles_are_found_once(photo):
    """A strip that is enlarged past the longest side of a pass, which is cheap to search."""
    smallest = es.Detector().plan(640, 480).smallest_face
    detector, image = es.Detector(min_face=smallest / 2), np.full((100, 33_000, 3), 120, np.uint8)
    tiles = [x.source for x in detector.plan(33_000, 100).passes if not x.keeps_from]
    edges = [x + width * (n % 2) for n, (x, _, width, _) in enumerate(tiles[1:-1])][::3]
    face, box = framed(photo, 40, (100, 100))
    lefts = [edge - 80 + 12 * n for n, edge in enumerate(edges)] + [32_900]
    for left in lefts:
        image[:, left : left + 100] = face
    boxes = box + np.outer(lefts, [1, 0, 1, 0])
    for faces in (detector.detect(image), detector.detect_near(image, boxes)):
        assert len(faces) == len(boxes) > 4
        assert box_overlaps(boxes, faces.xyxy).max(1).min() > 0.6

"""What is transparent stays unseen: no result depends on the colours that lie under it."""

from pathlib import Path

import cv2
import edgesight as es
import numpy as np
import pytest
from clips import read_clip
from edgesight.media.images import read_image
from PIL import Image

ERASED = np.s_[240:]  # from the mouth down


def with_alpha(pixels):
    alpha = np.full(pixels.shape[:2], np.iinfo(pixels.dtype).max, pixels.dtype)
    alpha[ERASED] = 0
    return np.dstack([pixels, alpha])


def save_keyed(picture, name):
    """One colour is transparent, as in a GIF. It is the bottom right pixel's."""
    key = picture.getpixel((639, 479))
    picture.paste(key, (0, 240, 640, 480))
    picture.save(name, transparency=key)


WRITERS = {
    "rgba.png": lambda x, name: cv2.imwrite(name, with_alpha(x)),
    "wide.png": lambda x, name: cv2.imwrite(name, with_alpha(x * np.uint16(257))),
    "gray.png": lambda x, name: Image.fromarray(with_alpha(x[..., 1])).save(name),
    "rgba.tiff": lambda x, name: Image.fromarray(with_alpha(x)).save(name),
    "rgba.webp": lambda x, name: Image.fromarray(with_alpha(x)).save(name, exact=True),
    "key.png": lambda x, name: save_keyed(Image.fromarray(x), name),
    "gray key.png": lambda x, name: save_keyed(Image.fromarray(x[..., 1]), name),
    "wide key.png": lambda x, name: save_keyed(Image.fromarray(x[..., 1] * np.uint16(257)), name),
    "palette.gif": lambda x, name: save_keyed(Image.fromarray(x).quantize(), name),
}


@pytest.mark.parametrize("name", WRITERS)
def test_it_is_white_in_every_kind_of_file(name, photo, tmp_path):
    WRITERS[name](photo, str(tmp_path / name))
    with Image.open(tmp_path / name) as opened:
        for pixels in map(read_image, (tmp_path / name, opened)):
            assert pixels[ERASED].min() >= 250 and pixels[:240].std() > 30


def test_a_partly_transparent_pixel_is_mixed_with_white():
    mixed = read_image(Image.new("RGBA", (2, 2), (0, 100, 200, 51)))
    np.testing.assert_allclose(mixed[0, 0], [204, 224, 244], atol=1)


@pytest.mark.parametrize("edit", ["draw_faces", "blur_faces", "crop_faces", "align_faces", None])
@pytest.mark.parametrize("kind", [np.asarray, Image.fromarray, lambda x: x * np.uint16(257)])
def test_no_edit_shows_it(edit, kind, photo):
    faces, image = es.Detector().detect(photo), with_alpha(photo)
    other = image.copy()
    other[240:, :, :3] = 0
    results = [
        getattr(es, edit)(x, faces) if edit else es.anonymize(x) for x in map(kind, (image, other))
    ]
    np.testing.assert_array_equal(*map(np.asarray, results))


def test_a_fourth_channel_of_zeros_is_padding(photo):
    nobody = es.Detector().detect(photo)[:0]
    padded = np.dstack([photo, np.zeros_like(photo[..., 0])])
    np.testing.assert_array_equal(es.draw_faces(padded, nobody), photo)


@pytest.mark.parametrize("options", [["--blur"], []])
@pytest.mark.parametrize("output", ["out.jpg", "out.png", "out.webp"])
def test_the_command_does_not_show_it(output, options, photo, run):
    cv2.imwrite("a.png", with_alpha(photo))
    assert run("detect", "a.png", "-o", output, *options).exit_code == 0
    assert cv2.imread(output)[440:].min() >= 250


def test_nor_in_an_animation(photo, run):
    first, second = (Image.fromarray(with_alpha(x)) for x in (photo, photo[:, ::-1]))
    first.save("a.gif", save_all=True, append_images=[second], disposal=2)
    assert run("detect", "a.gif", "-o", "out.gif").exit_code == 0
    assert [frame[440:].min() >= 245 for frame in read_clip(Path("out.gif"))] == [True, True]

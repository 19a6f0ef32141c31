import io
import struct
import zlib

import edgesight as es
import numpy as np
import pytest
from edgesight.media.images import find_images, read_image
from PIL import Image
from support import PHOTO_FACE, assert_identical, assert_one_face

Turn = Image.Transpose
# What a camera did to the upright picture when it stored this orientation.
STORED = {
    2: Turn.FLIP_LEFT_RIGHT,
    3: Turn.ROTATE_180,
    4: Turn.FLIP_TOP_BOTTOM,
    5: Turn.TRANSPOSE,
    6: Turn.ROTATE_90,
    7: Turn.TRANSVERSE,
    8: Turn.ROTATE_270,
}


@pytest.fixture
def picture(photo):
    return Image.fromarray(photo[..., ::-1].copy())


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tiff"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(orientation, suffix, picture, detector, tmp_path):
    exif, path = Image.Exif(), tmp_path / f"turned{suffix}"
    exif[0x0112] = orientation
    (picture.transpose(STORED[orientation]) if orientation > 1 else picture).save(path, exif=exif)
    with Image.open(path) as opened:
        for source in (path, path.read_bytes(), opened):
            assert_one_face(detector.detect(source), PHOTO_FACE, 0.8)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("cmyk.jpg", "CMYK", {}),
        ("progressive.JPG", "RGB", {"progressive": True}),
        ("palette.png", "P", {"transparency": 0}),
        ("alpha.png", "RGBA", {}),
        ("gray alpha.png", "LA", {}),
        ("gray16.png", "I;16", {}),
        ("gray16.tiff", "I;16", {}),
        ("café 写真.webp", "RGB", {}),
        ("plain.bmp", "RGB", {}),
    ],
)
def test_formats_and_names(name, mode, options, picture, detector, tmp_path):
    deep = Image.fromarray(np.asarray(picture.convert("L")).astype(np.uint16) * 257)
    (deep if mode == "I;16" else picture.convert(mode)).save(tmp_path / name, **options)
    (found,) = find_images([tmp_path])
    assert_one_face(detector.detect(str(found)), PHOTO_FACE, 0.8)
    assert_one_face(detector.detect(read_image(found), "rgb"), PHOTO_FACE, 0.8)


def test_pixel_format_does_not_apply_to_decoded_images(picture, photo, detector):
    assert_identical(detector.detect(picture, pixel_format="bgr"), detector.detect(photo))


def png_header(width, height):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", b"")


@pytest.mark.parametrize("size", [(25_000, 10_001), (60_000, 60_000)])
def test_too_many_pixels_are_refused_before_decoding(size, recwarn):
    limit = Image.MAX_IMAGE_PIXELS
    with pytest.raises(es.ImageError, match="250 megapixels"):
        read_image(png_header(*size))
    assert limit == Image.MAX_IMAGE_PIXELS and not recwarn


def test_a_200_megapixel_phone_photo_is_read(detector, recwarn):
    file = io.BytesIO()
    Image.new("L", (16_320, 12_240)).save(file, "JPEG")
    assert len(detector.detect(file.getvalue())) == 0 and not recwarn


def test_broken_files_are_named(picture, tmp_path):
    picture.save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:9000])
    (tmp_path / "text.jpg").write_text("hello")
    Image.new("F", (9, 9)).save(tmp_path / "float.tiff")
    causes = {
        "cut.jpg": "truncated",
        "text.jpg": "not an image",
        "gone.jpg": "No such",
        "float.tiff": "floats",
    }
    for name, cause in causes.items():
        with pytest.raises(es.ImageError, match=f"{name}: .*{cause}"):
            read_image(tmp_path / name)

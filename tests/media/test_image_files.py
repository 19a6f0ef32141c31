import io
import os
import struct
import threading
import zlib

import cv2
import edgesight as es
import numpy as np
import pytest
from edgesight.media.images import SAMPLE_PHOTO, find_images, read_image, read_reduced
from PIL import Image
from support import PHOTO_FACE, assert_identical, assert_one_face, run_python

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
def test_exif_orientation(orientation, suffix, picture, nano, tmp_path):
    exif, path = Image.Exif(), tmp_path / f"turned{suffix}"
    exif[0x0112] = orientation
    (picture.transpose(STORED[orientation]) if orientation > 1 else picture).save(path, exif=exif)
    with Image.open(path) as opened:
        for source in (path, path.read_bytes(), opened):
            assert_one_face(nano.detect(source)[:1], PHOTO_FACE)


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
def test_formats_and_names(name, mode, options, picture, nano, tmp_path):
    deep = Image.fromarray(np.asarray(picture.convert("L")).astype(np.uint16) * 257)
    (deep if mode == "I;16" else picture.convert(mode)).save(tmp_path / name, **options)
    (found,) = find_images([tmp_path])
    assert_one_face(nano.detect(str(found))[:1], PHOTO_FACE)
    assert_one_face(nano.detect(read_image(found), "rgb")[:1], PHOTO_FACE)


def test_pixel_format_does_not_apply_to_decoded_images(picture, photo, nano):
    assert_identical(nano.detect(picture, pixel_format="bgr"), nano.detect(photo))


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


def test_a_200_megapixel_phone_photo_is_read(nano, recwarn):
    file = io.BytesIO()
    Image.new("L", (16_384, 12_288)).save(file, "JPEG")
    assert len(nano.detect(file.getvalue())) == 0 and not recwarn


@pytest.mark.parametrize("scale", [1, 0.4, 0.25, 0.1])
@pytest.mark.parametrize(
    ("mode", "options"), [("RGB", {}), ("RGB", {"progressive": True}), ("L", {}), ("CMYK", {})]
)
def test_a_jpeg_past_pillows_limit_is_read_alike_and_the_limit_stays(
    mode, options, scale, picture, monkeypatch
):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    picture.crop((0, 0, 637, 479)).convert(mode).save(file, "JPEG", exif=exif, **options)
    expected, _ = read_reduced(file.getvalue(), lambda _: scale - 0.01)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 140_000)

    def scale_wanted(size):
        with pytest.raises(Image.DecompressionBombError):
            Image.open(file)
        return scale

    samples, size = read_reduced(file.getvalue(), scale_wanted)
    np.testing.assert_array_equal(samples, expected)
    assert size == (479, 637)
    with pytest.raises(es.ImageError, match="not enough"):
        read_image(file.getvalue()[:5000])


def test_other_formats_than_jpeg_and_png_keep_pillows_limit(picture, monkeypatch, tmp_path):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 140_000)
    for name in ("a.png", "a.bmp"):
        picture.save(tmp_path / name)
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), np.asarray(picture))
    with pytest.raises(es.ImageError, match="Pillow's limit"):
        read_image(tmp_path / "a.bmp")


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("name", ["gray.png", "gray.tiff", "gray.pgm", "colour.png", "colour.tiff"])
def test_sixteen_bit_files_with_fewer_in_use(name, bits, photo, nano, tmp_path):
    if name.startswith("colour"):
        bits = max(bits, 12)  # Pillow keeps only the upper byte
    else:
        photo = cv2.cvtColor(photo, cv2.COLOR_BGR2GRAY)
    cv2.imwrite(str(tmp_path / name), photo.astype(np.uint16) << bits - 8)
    assert_one_face(nano.detect(tmp_path / name)[:1], PHOTO_FACE)
    error = read_image(tmp_path / name)[..., ::-1] - np.atleast_3d(photo).astype(int)
    assert np.abs(error).max() <= (16 if name.startswith("colour") else 1)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes here")
def test_a_pipe_that_is_named_is_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[SAMPLE_PHOTO.read_bytes()], daemon=True).start()
    np.testing.assert_array_equal(read_image(pipe), np.asarray(Image.open(SAMPLE_PHOTO)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tiff"])
def test_fork_during_another_threads_first_file(suffix, picture, tmp_path):
    """It asks to fork whenever that thread is in the middle of an import."""
    code = """
import os, queue, signal, sys, threading, time, warnings, edgesight as es
warnings.simplefilter("ignore")
detector, importing = es.Detector(size=(160, 120)), queue.SimpleQueue()

def pause_in_modules(event, arguments):
    if event == "exec" and threading.current_thread().name == "first":
        importing.put(event)
        time.sleep(0.001)

sys.addaudithook(pause_in_modules)
work = lambda: (detector.detect(sys.argv[1]), importing.put(None))
threading.Thread(target=work, name="first").start()
statuses = set()
while importing.get():
    if os.fork() == 0:
        signal.alarm(20)
        os._exit(len(detector.detect(sys.argv[1])) != 1)
    statuses.add(os.wait()[1])
    while importing.qsize() > 1:
        importing.get()
print(*statuses)
"""
    exif = Image.Exif()
    exif[0x0112] = 1
    picture.save(tmp_path / f"a{suffix}", exif=exif)
    assert run_python(code, tmp_path / f"a{suffix}") == "0\n"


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

"""The installed C library gives Python's results, and refuses what makes no sense."""

import ctypes
import mmap
import re
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_size_t, c_void_p

import c_api
import cv2
import edgesight as es
import numpy as np
import pytest
import toy_ears as ears
from c_api import Refused, image, options
from doc_pages import examples
from edgesight.backends import PRECISIONS
from edgesight.compiler.emit import wire
from edgesight.compiler.emit.wire import seal
from edgesight.compiler.matching import matching_section
from edgesight.zoo.bundles import cached_bundle
from edgesight.zoo.catalog import find_manifest
from native_builds import call_tool
from support import PHOTO_FACE, ROOT, as_rows, assert_identical, assert_one_face, call, run_python
from toy_embeddings import ToyEars, one_camera, toy_matching

NANO = (ROOT / "models/nano.esb").read_bytes()

EAR, EAR_LENGTH = (ROOT / "tests/formats/bundle-v2.esb").read_bytes(), 24
HEADER = ROOT / "csrc/api/edgesight.h"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """The commands of docs/c-api.md. The result is then moved, as a copy to a board would be."""
    build, folder = ROOT / "build/c", tmp_path_factory.mktemp("c")
    call_tool(
        "cmake",
        "-S",
        ROOT,
        "-B",
        build,
        "-GNinja",
        "-DCMAKE_INSTALL_LIBDIR=lib",
        "-DEDGESIGHT_WERROR=ON",
    )
    call_tool("cmake", "--build", build)
    call_tool("cmake", "--install", build, "--strip", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def api(prefix):
    library = c_api.Library(prefix / "lib/libedgesight.so")
    yield library
    library.free_all()


@pytest.fixture
def detect(api):
    detector = api.detector(api.model(NANO), options(score_threshold=0.05))
    return lambda frame: api.detect(detector, frame)


@pytest.fixture(scope="module")
def expected():
    return es.Detector(NANO, score_threshold=0.05).detect


@pytest.fixture(scope="module")
def small(photo):
    return cv2.resize(photo, (160, 120), interpolation=cv2.INTER_AREA)


@pytest.fixture(scope="module")
def yuv(small):
    i420 = cv2.cvtColor(small, cv2.COLOR_BGR2YUV_I420)
    return i420[:120], *i420[120:].reshape(2, 60, 80)


def fenced(array):
    """A copy whose last byte is the last that can be read."""
    size = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    assert ctypes.CDLL(None).mprotect(c_void_p(pages.ctypes.data + size), c_size_t(1), 0) == 0
    copy = pages[size - array.nbytes : size].view(array.dtype).reshape(array.shape)
    copy[:] = array
    return copy


def padded(array, pixels):
    return np.hstack([array, np.full_like(array[:, :pixels], 255)])[:, :-pixels]


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("name", ["yunet-s", "ulfg-masked-640"])
def test_detectors_give_pythons_results(name, precision, api, load, crowd):
    model = api.model(cached_bundle(find_manifest(name)), PRECISIONS.index(precision))
    python, info = load(name, precision=precision), api.describe(model)
    assert_identical(api.detect(api.detector(model), image("bgr", crowd)), python.detect(crowd))
    texts = [x.decode() for x in (info.name, info.isa, *info.classes[: info.class_count])]
    assert texts == [name, python.isa, *python.classes]
    assert (PRECISIONS[info.precision], info.embedding_length) == (python.precision, 0)
    thresholds = (python.score_threshold, python.nms_threshold)
    assert (info.score_threshold, info.nms_threshold) == pytest.approx(thresholds)


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_ear_models_give_pythons_results(precision, api, isa):
    model, (crop,) = api.model(EAR, PRECISIONS.index(precision)), ears.crops(1, size=(150, 70))
    python, info = es.EarRecognizer(EAR, precision=precision), api.describe(model)
    found = api.embed(api.recognizer(model, 2), image("rgb", crop, rotation=270), EAR_LENGTH + 1)
    np.testing.assert_array_equal(found, [*python.embed(crop, "rgb", 270), 0])
    curve = tuple(map(tuple, info.false_match_curve[: info.false_match_count]))
    assert (info.weights_id.decode(), curve) == (python.weights_id, ears.CURVE)
    assert (info.embedding_length, info.class_count, info.isa.decode()) == (EAR_LENGTH, 0, isa)


def with_matching(bundle):
    section = wire.blob(matching_section(toy_matching(EAR_LENGTH)))
    body = bundle[20:] + b"MTCH" + wire.blob(section)
    return bundle[:12] + struct.pack("<II", len(body), zlib.crc32(body)) + body


@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.parametrize("settings", [{}, {"false_match_rate": 0.001}, {"threshold": 0.3}])
def test_matchers_decide_as_galleries_do(fitted, settings, api, tmp_path):
    bundle = with_matching(EAR) if fitted else EAR
    toy = ToyEars(width=EAR_LENGTH)
    toy.false_match_curve, toy.matching = ears.CURVE, es.EarRecognizer(bundle).matching
    gallery = es.Gallery(tmp_path / "people.db", toy, **settings)
    matcher, (rows, people) = (
        api.matcher(api.model(bundle), **settings),
        one_camera([6] * 8, 0.1, 0.6, EAR_LENGTH),
    )
    for person in range(7):
        api.enroll(matcher, person, rows[people == person][: 1 + person])
        gallery.enroll(str(person), rows[people == person][: 1 + person])
    api.call("matcher_remove", matcher, ctypes.c_int64(2))
    gallery.remove("2")
    verdicts = set()
    for probe in rows:
        *found, spare = api.identify(matcher, probe, 7)
        assert spare == es.Match("0", 0, False, 0)
        in_c = [*found, api.verify(matcher, 4, probe)]
        in_python = [*gallery.identify(probe, 7), gallery.verify("4", probe)]
        for ours, theirs in zip(in_c, in_python, strict=True):
            assert vars(ours) == pytest.approx(vars(theirs), abs=1e-5)
        verdicts.add(found[0].accepted)
    assert True in verdicts and ("threshold" in settings or False in verdicts)


def test_a_matcher_refuses_what_makes_no_sense(api):
    model, (good, decoy) = api.model(with_matching(EAR)), np.eye(EAR_LENGTH, dtype="f4")[[2, 1]]
    matcher = api.matcher(model)
    assert not api.identify(matcher, good, 1)[0]
    for message, attempt in (
        ("image: .*cannot be judged", lambda: api.enroll(matcher, 1, np.array([good, decoy]))),
        ("image: .*cannot be judged", lambda: api.identify(matcher, decoy, 1)),
        ("argument: .*not finite", lambda: api.enroll(matcher, 1, good[None] * np.nan)),
        ("argument: .*no embeddings", lambda: api.enroll(matcher, 1, good[:0])),
        ("argument: person 1 is not enrolled", lambda: api.verify(matcher, 1, good)),
        ("argument: person 1", lambda: api.call("matcher_remove", matcher, ctypes.c_int64(1))),
        ("argument: matcher is NULL", lambda: api.identify(None, good, 1)),
        ("argument: false_match_rate", lambda: api.matcher(model, false_match_rate=0.5)),
        ("argument: threshold", lambda: api.matcher(model, threshold=np.nan)),
        ("model: nano gives no embeddings", lambda: api.matcher(api.model(NANO))),
    ):
        with pytest.raises(Refused, match=message):
            attempt()


@pytest.mark.parametrize(
    ("settings", "in_c"),
    [
        ({"size": "published"}, {"published": 1}),
        ({"size": (200, 100)}, {"width": 200, "height": 100}),
        ({"min_face": 61.5}, None),
        ({"max_pixels": 20000}, None),
        ({"scales": (0.3, 0.7)}, None),
        ({"flip": True}, None),
        ({"nms_threshold": 0.9}, None),
        ({"score_threshold": 0}, {"score_threshold": np.finfo("f4").tiny}),
    ],
)
def test_each_option_does_what_pythons_does(settings, in_c, api, load, photo):
    frame, python = photo[:400, 50:450], load("ulfg-slim-320")
    model = api.model(cached_bundle(find_manifest(python.name)))
    given = options(**{"threads": 2, "score_threshold": 0.1} | (in_c or settings))
    found = api.detect(api.detector(model, given), image("bgr", frame))
    python = python.replace(score_threshold=0.1)
    assert_identical(found, python.replace(**settings).detect(frame))
    assert not np.array_equal(found.xyxy, python.detect(frame).xyxy)


@pytest.mark.parametrize("name", ["bgr", "rgb", "bgra", "rgba", "argb", "abgr", "gray"])
def test_packed_colours(name, detect, expected, small):
    channels = dict(zip("bgra", [*np.moveaxis(small, 2, 0), 255 - small[..., 0]], strict=True))
    frame = small[..., 1] if name == "gray" else np.dstack([channels[x] for x in name])
    faces = expected(frame if name == "gray" else small)
    upward = fenced(frame[::-1])[::-1]
    columns = fenced(frame.swapaxes(0, 1)).swapaxes(0, 1)
    for view in (padded(frame, 3), upward, columns):
        assert_identical(detect(image(name, view)), faces)
    assert_identical(detect(image(name, fenced(frame), strided=False)), faces)


def stored_planes(name, y, u, v):
    tall, full = [x.repeat(2, 0) for x in (u, v)], [x.repeat(2, 0).repeat(2, 1) for x in (u, v)]
    pairs = np.dstack(tall).reshape(y.shape)
    return {
        "nv12": [y, np.dstack([u, v])],
        "nv21": [y, np.dstack([v, u])],
        "i420": [y, u, v],
        "yv12": [y, v, u],
        "i422": [y, *tall],
        "i444": [y, *full],
        "yuyv": [np.dstack([y, pairs])],
        "uyvy": [np.dstack([pairs, y])],
    }[name]


@pytest.mark.parametrize("bits", [8, 10])
@pytest.mark.parametrize("name", ["nv12", "nv21", "i420", "yv12", "i422", "i444", "yuyv", "uyvy"])
def test_yuv_in_separate_planes_and_in_one_buffer(name, bits, detect, expected, yuv):
    yuv = yuv if bits == 8 else [x.astype(np.uint16) << 2 for x in yuv]
    faces, planes = expected(es.Planes(*yuv), bit_depth=bits), stored_planes(name, *yuv)
    apart = [padded(plane, 1 + index) for index, plane in enumerate(planes)]
    assert_identical(detect(image(name, *apart, bit_depth=bits)), faces)
    assert_identical(
        detect(image(name, *map(fenced, planes), strided=False, bit_depth=bits)), faces
    )
    for spare in (0, 32):
        rows = [np.hstack([x, x[:, : spare * x.shape[1] // 160]]) for x in planes]
        buffer = fenced(np.concatenate([x.ravel() for x in rows]))
        first = buffer[: rows[0].size].reshape(rows[0].shape)[:, :160]
        assert_identical(detect(image(name, first, strided=spare > 0, bit_depth=bits)), faces)


def test_planar_rgb(detect, expected, small):
    planes = fenced(small[..., ::-1].transpose(2, 0, 1))
    for given in (planes, planes[:1]):
        assert_identical(detect(image("rgb_planar", *given)), expected(small))


@pytest.mark.parametrize("turns", range(4))
def test_an_android_frame_of_odd_size_turned_and_in_each_colour_space(turns, detect, expected, yuv):
    y, u, v = (np.rot90(x, turns) for x in yuv)
    y, chroma = fenced(y[:-1, :-1]), fenced(np.dstack([v, u]))
    space = ("limited", "full")[turns % 2], ("bt601", "bt709")[turns // 2]
    turn = {"rotation": 90 * turns, "mirror": turns > 1}
    found = detect(image("i420", y, chroma[..., 1], chroma[..., 0], yuv=turns, **turn))
    assert_identical(found, expected(es.Planes(y, u, v, *space), **turn))


def changed(frame, plane, **values):
    for name, value in values.items():
        setattr(frame.planes[plane], name, value)
    return frame


def test_bad_images_are_refused_and_the_detector_carries_on(detect, expected, small, yuv):
    y, u, v = yuv
    for frame, message in [
        (image(None, small), "argument: there is no pixel format 0"),
        (image("bgr", small, struct_size=0), "argument: image.struct_size"),
        (image("bgr", small, rotation=45), "argument: rotation"),
        (image("i420", *yuv, yuv=4), "argument: image.yuv"),
        (image("bgr", small, width=0), "image: .* no pixels"),
        (image("bgr", small, height=-120), "image: .* no pixels"),
        (image("bgr", small, width=60000, height=60000), "image: .* 250 megapixels"),
        (image("gray", y, bit_depth=17, strided=False), "image: bit_depth"),
        (image("gray", y, bit_depth=10), "image: .* overlap"),
        (changed(image("bgr", small), 0, row_stride=160), "image: .* strides are in bytes"),
        (changed(image("bgr", small), 0, row_stride=-(2**31)), "image: .* over 2 GB"),
        (changed(image("bgr", small), 0, data=None), r"image: planes\[0\].data is NULL"),
        (changed(image("nv12", y), 1, row_stride=160), r"image: planes\[1\].data is NULL"),
        (image("i420", y, u), r"image: planes\[2\].data is NULL"),
        (image("nv21", y, np.dstack([v, u]), v), r"image: planes\[2\] is set"),
        (image("nv12", y[:-1]), "image: with an odd"),
        (image("i420", padded(y, 1)), "image: with an odd"),
        (image("yuyv", np.dstack([y, y])[:, :-1]), "image: with an odd"),
    ]:
        with pytest.raises(Refused, match=message):
            detect(frame)
    assert_identical(detect(image("bgr", small)), expected(small))
    assert len(detect(image("bgr", small[:1, :1] * 0))) == 0


def test_bad_models_options_and_pointers_are_refused(api, small, monkeypatch):
    nano, ear, frame = api.model(NANO), api.model(EAR), image("bgr", small)
    detector, recognizer, out = api.detector(nano), api.recognizer(ear), c_void_p(1)
    input_at = NANO.index(b"INPT") + 8
    hollow = seal({b"NAME": bytes(8), b"INPT": NANO[input_at : input_at + 52]}, 1)
    for attempt, message in [
        (lambda: api.model(b""), "model: this is not an edgesight bundle"),
        (lambda: api.model(NANO[:-3]), "model: .* cut short"),
        (lambda: api.model(NANO, 1), "model: .* without its fp32"),
        (lambda: api.model(NANO, 3), "argument: precision"),
        (lambda: api.model(hollow), "model: .* neither"),
        (lambda: api.detector(ear), "model: .* not a face detector"),
        (lambda: api.recognizer(nano), "model: nano is not an ear model"),
        (lambda: api.recognizer(ear, -1), "argument: threads"),
        (lambda: api.detector(nano, options(threads=257)), "argument: threads"),
        (lambda: api.detector(nano, options(score_threshold=np.nan)), "argument: score_thr"),
        (lambda: api.detector(nano, options(width=64)), "argument: size"),
        (lambda: api.detector(nano, options(width=64, published=1)), "argument: published"),
        (lambda: api.detector(nano, options(min_face=9, published=1)), "argument: min_face"),
        (lambda: api.detector(nano, options(scale_count=2)), "argument: options.scales is NULL"),
        (lambda: api.embed(recognizer, frame, EAR_LENGTH - 1), "argument: .* room for 24"),
        (lambda: api.embed(recognizer, image("bgr", small * 0), EAR_LENGTH), "image: .* blank"),
        (lambda: api.embed(None, frame, EAR_LENGTH), "argument: recognizer is NULL"),
        (lambda: api.detector(None), "argument: model is NULL"),
        (lambda: api.detect(None, frame), "argument: detector is NULL"),
        (lambda: api.call("detect", detector, byref(frame), None), "argument: .* is NULL"),
        (lambda: api.call("detect", detector, None, byref(out)), "argument: image is NULL"),
        (lambda: api.call("model_load", None, c_size_t(9), 0, byref(out)), "argument: bundle"),
    ]:
        with pytest.raises(Refused, match=message):
            attempt()
    assert out.value is None and not api.raw.edgesight_model_describe(None)
    monkeypatch.setenv("EDGESIGHT_ISA", "abacus")
    with pytest.raises(Refused, match=r"device: .*abacus"):
        api.model(NANO)


def test_a_struct_from_a_newer_header_works_until_it_uses_a_new_field(detect, expected, small):
    class Newer(c_api.Image):
        _fields_ = (("added", ctypes.c_int64),)

    newer = Newer.from_buffer_copy(bytes(image("bgr", small)) + bytes(8))
    newer.struct_size = ctypes.sizeof(Newer)
    assert_identical(detect(newer), expected(small))
    newer.added = 1 << 56
    with pytest.raises(Refused, match="upgrade"):
        detect(newer)


def test_detectors_outlive_the_bytes_and_the_model_and_keep_to_their_threads(api, small):
    bundle = (ctypes.c_char * len(NANO)).from_buffer(bytearray(b"." + NANO), 1)
    model = api.model(bundle)
    ctypes.memset(bundle, 0, len(NANO))
    detectors = [api.detector(model) for _ in range(4)]
    api.raw.edgesight_model_free(model)
    model.value = None

    def work(index):
        with pytest.raises(Refused):
            api.detect(detectors[index], image("bgr", small, width=-index))
        found = [api.detect(detectors[index], image("bgr", small)) for _ in range(20)]
        assert f" {-index}x120" in api.raw.edgesight_error_message().decode()
        return found[-1]

    with ThreadPoolExecutor(4) as pool:
        for faces in pool.map(work, range(4)):
            assert_identical(faces, es.Detector(NANO).detect(small))


def test_running_out_of_memory_or_threads_is_a_status(prefix):
    code = """
import resource, sys, c_api, numpy, psutil
api, frame = c_api.Library(sys.argv[1]), c_api.image("gray", numpy.zeros((200, 200), "u1"))
model = api.model(open(sys.argv[2], "rb").read())
settings = [{"width": 8000, "height": 8000}, {"threads": 64}, {}]
detectors = [api.detector(model, c_api.options(**x)) for x in settings]
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + (32 << 20), -1))
for detector in detectors:
    try:
        print(len(api.detect(detector, frame)))
    except c_api.Refused as error:
        print(str(error).split(":")[0])
    api.raw.edgesight_detector_free(detector)
"""
    files = (prefix / "lib/libedgesight.so", prefix / "share/edgesight/nano.esb")
    assert run_python(code, *files, cwd=ROOT / "tests/helpers").split() == ["memory", "system", "0"]


def test_the_library_exports_the_headers_functions_and_nothing_else(prefix, api):
    declared = re.findall(r"EDGESIGHT_API [^(\n]*(edgesight_\w+)\(", HEADER.read_text())
    listed = call("nm", "-D", "--defined-only", prefix / "lib/libedgesight.so").splitlines()
    assert sorted(line.split()[-1] for line in listed) == sorted(declared)
    assert api.raw.edgesight_version().decode() == es.__version__


@pytest.mark.parametrize(("language", "standard"), [("c", "c99"), ("c++", "c++11")])
def test_the_header_is_strictly_valid(language, standard):
    warnings = ("-pedantic", "-Wall", "-Wextra", "-Werror")
    call("cc", "-x", language, f"-std={standard}", *warnings, "-fsyntax-only", HEADER)


def test_the_manuals_fragments_run(prefix, photo, tmp_path):
    faces, ears, matching = (block for _, block in examples("docs/c-api.md", "c"))
    (tmp_path / "manual.c").write_text(f"""#include <edgesight.h>
#include <stdio.h>
static char bundle[1 << 20], pixels[640 * 480 * 3];
int main(int count, char** files) {{
size_t bundle_size = fread(bundle, 1, sizeof bundle, fopen(files[1], "rb"));
if (count != 4 || !fread(pixels, sizeof pixels, 1, fopen(files[3], "rb"))) return 1;
{faces}
bundle_size = fread(bundle, 1, sizeof bundle, fopen(files[2], "rb"));
edgesight_image crop = image;
if (edgesight_model_load(bundle, bundle_size, EDGESIGHT_AUTO, &model)) return 1;
{ears}
printf("%f\\n", embedding[0]);
const float* enrolled = embedding;
size_t images = 1;
{matching}
}}
""")
    photo.tofile(tmp_path / "pixels")
    linking = f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-ledgesight"
    call("cc", "-Wall", "-Werror", "manual.c", f"-I{prefix}/include", *linking, cwd=tmp_path)
    bundles = ROOT / "models/nano.esb", ROOT / "tests/formats/bundle-v2.esb"
    printed = re.findall(r"-?[\d.]+", call("./a.out", *bundles, "pixels", cwd=tmp_path))
    (face,) = es.Detector(NANO, min_face=40).detect(photo)
    expected = face.confidence, *face.xyxy[:2], es.EarRecognizer(EAR).embed(photo)[0], 7
    np.testing.assert_allclose(np.float64(printed), expected, atol=1e-4)


def test_the_examples_find_the_face(prefix, photo, tmp_path):
    """The C one is an outside project, in C alone, which links each installed library."""
    flags = (f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_C_FLAGS=-pedantic -Wall -Wextra -Werror")
    printed = call_tool("cmake", "-S", ROOT / "examples", "-B", tmp_path, "-GNinja", *flags)
    call_tool("cmake", "--build", tmp_path)
    nano, frame = re.search("The embedded detector is (.*)", printed)[1], tmp_path / "frame.nv12"
    i420 = cv2.cvtColor(photo, cv2.COLOR_BGR2YUV_I420)
    frame.write_bytes(i420[:480].tobytes() + i420[480:].reshape(2, -1).T.tobytes())
    faces = es.Detector(NANO).detect(i420, "i420")
    assert_one_face(faces, PHOTO_FACE)
    for command in (
        (tmp_path / "detect", nano, frame, 640, 480),
        (tmp_path / "detect_static", nano, frame, 640, 480),
        (sys.executable, ROOT / "examples/detect.py", frame, 640, 480, nano),
    ):
        row = np.float32(call(*command).split()) * [1, 1, 1, 1, 100]
        np.testing.assert_allclose([row], as_rows(faces)[:, :5], atol=0.06)
    assert "libedgesight" not in call("readelf", "-d", tmp_path / "detect_static")
    wrong = subprocess.run([tmp_path / "detect", frame, frame, "640", "480"], capture_output=True)
    assert wrong.returncode == 1 and b"not an edgesight bundle" in wrong.stderr

import struct

import edgesight as es
import numpy as np
import pytest
import toy_models as toys
from edgesight.compiler.build import compile_bundle
from edgesight.zoo.catalog import find_manifest
from edgesight.zoo.graphs import open_source
from support import PHOTO_FACE, ROOT, as_rows, assert_identical, assert_one_face, run_python


@pytest.fixture
def bundle(tmp_path):
    return compile_bundle(open_source(find_manifest(toys.save(tmp_path, toys.ssd()))))


def test_paths_and_bytes_match_the_zoo_model(load, photo, tmp_path):
    path = tmp_path / "packed.esb"
    path.write_bytes(compile_bundle(open_source(find_manifest("nano"))))
    for precision in ("fp32", "int8"):
        for source in (path, path.read_bytes()):
            faces = es.Detector(source, precision=precision).detect(photo)
            assert_one_face(faces, PHOTO_FACE)
            assert_identical(faces, load("nano", precision=precision).detect(photo))


def test_a_packed_model_imports_nothing_but_numpy(bundle, tmp_path):
    (tmp_path / "toy.esb").write_bytes(bundle)
    code = """
import sys, numpy
before = set(sys.modules)
import edgesight
edgesight.Detector(sys.argv[1]).detect(numpy.zeros((48, 64, 3), numpy.uint8))
added = {name.split(".")[0] for name in set(sys.modules) - before}
print(*added - sys.stdlib_module_names - {"numpy"})
"""
    assert run_python(code, tmp_path / "toy.esb").split() == ["edgesight"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda x: x[:-1], "cut short by 1 bytes"),
        (lambda x: x[:500] + bytes([x[500] ^ 1]) + x[501:], "checksum"),
        (lambda x: x + b"\n", "checksum"),
        (lambda x: x[:8] + struct.pack("<I", 99) + x[12:], "version 99.*upgrade"),
        (lambda x: x.replace(b"\r\n", b"\n"), "not an edgesight bundle"),
        (lambda x: b"", "empty"),
        (lambda x: b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
    ],
)
def test_damage_is_named(damage, message, bundle, tmp_path):
    (tmp_path / "toy.esb").write_bytes(damage(bundle))
    with pytest.raises(es.ModelError, match=f"toy.esb: .*{message}"):
        es.Detector(tmp_path / "toy.esb")


def test_a_missing_form_is_an_error(bundle):
    assert es.Detector(bundle).precision == "fp32"
    with pytest.raises(es.ModelError, match="--calibrate"):
        es.Detector(bundle, precision="int8")
    with pytest.raises(es.ModelError, match="native back end only"):
        es.Detector(bundle, backend="onnxruntime")


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_format_version_1_still_opens(precision, isa):
    """The stored files never change: every later release must read them alike."""
    stored = np.load(ROOT / "tests/formats/bundle-v1.npz")
    detector = es.Detector(
        ROOT / "tests/formats/bundle-v1.esb", precision=precision, size="published"
    )
    np.testing.assert_allclose(
        as_rows(detector.detect(stored["image"])), stored[precision], atol=0.01
    )

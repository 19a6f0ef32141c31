"""Runs the C++ core as other CPUs and under the sanitizers."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import cv2
import edgesight as es
import numpy as np
import pytest
from edgesight.zoo.bundles import cached_bundle
from edgesight.zoo.catalog import find_manifest
from native_builds import TARGETS, built, call_tool, emulator, run_on
from support import ROOT, ZOO, as_rows, assert_same_rows

TOY_EAR = ROOT / "tests/formats/bundle-v2.esb"
EARS = [path.stem for path in ROOT.glob("models/edgeear*.toml")]


def arguments_for(model, precision, threads, image, folder):
    """run_bundle's, for a bundle's path or a model's name."""
    if isinstance(model, str):
        (folder / "model").write_bytes(cached_bundle(find_manifest(model)))
        model = folder / "model"
    image.tofile(folder / "image")
    return model, precision, threads, folder / "image", image.shape[1], image.shape[0]


def reports_of_all_targets(arguments):
    for build, _ in TARGETS.values():
        built(build, "run_bundle")
    with ThreadPoolExecutor(2) as pool:
        printed = pool.map(lambda target: run_on(target, "run_bundle", *arguments), TARGETS)
    reports = list(map(json.loads, printed))
    expected = [(isas[0], 0) for _, isas in TARGETS.values()]
    assert [(report["isa"], report["allocations"]) for report in reports] == expected
    return reports


@pytest.mark.parametrize("target", TARGETS)
def test_kernels_agree_with_plain_references(target):
    passed = re.findall(r"^ok (\w+) conv$", run_on(target, "kernel_tests"), re.MULTILINE)
    assert passed == TARGETS[target][1]


@pytest.mark.parametrize("precision", ["fp32", "int8"])
@pytest.mark.parametrize("name", ["nano", *ZOO])
def test_whole_models_give_this_machines_results(name, precision, request, photo, tmp_path):
    if name in ZOO:
        request.getfixturevalue("weights")
    image = cv2.resize(photo, (224, 160))
    arguments = arguments_for(name, precision, 2, image, tmp_path)
    expected = as_rows(es.Detector(arguments[0], precision=precision).detect(image))[:, :5]
    reports = reports_of_all_targets(arguments)
    for report in reports:
        assert_same_rows(np.array(report["faces"]) * [1, 1, 1, 1, 100], expected, 0.01)
    assert precision == "fp32" or len({report["outputs"] for report in reports}) == 1


@pytest.mark.parametrize(("precision", "least"), [("fp32", 0.999999), ("int8", 0.999)])
@pytest.mark.parametrize("model", [pytest.param(TOY_EAR, id="toy"), *EARS])
def test_ear_models_give_this_machines_embedding(model, precision, least, photo, tmp_path):
    image = cv2.resize(photo, (100, 131))
    arguments = arguments_for(model, precision, 2, image, tmp_path)
    expected = es.EarRecognizer(arguments[0], precision=precision).embed(image)
    for report in reports_of_all_targets(arguments):
        assert expected @ report["embedding"] > least


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 0.01), ("int8", 2)])
def test_mixed_chains_give_this_machines_results(precision, tolerance, photo, tmp_path):
    image = cv2.resize(photo, (112, 48))
    arguments = arguments_for(ROOT / "tests/formats/bundle-v3.esb", precision, 2, image, tmp_path)
    found = as_rows(es.Detector(arguments[0], precision=precision).detect(image))
    for report in reports_of_all_targets(arguments):
        best = (np.array(report["faces"]) * [1, 1, 1, 1, 100])[:, 4].max()
        assert best == pytest.approx(found[:, 4].max(), abs=tolerance)


def test_armv7_without_neon_gets_the_portable_kernels(photo, tmp_path):
    arguments = arguments_for("nano", "int8", 1, cv2.resize(photo, (96, 72)), tmp_path)
    program = built("armv7l", "run_bundle") / "run_bundle"
    printed = call_tool(*emulator("armv7l", "cortex-a7,neon=off"), program, *arguments)
    assert json.loads(printed)["isa"] == "portable"


def test_armv7_convolutions_are_vectorised():
    program = built("armv7l", "run_bundle") / "run_bundle"
    listing = call_tool("arm-linux-gnueabihf-objdump", "-dC", program)
    tiles = [x for x in listing.split("\n\n") if re.match(r".*neon_v7::.*tiles<", x)]
    assert len(tiles) > 50
    for function in tiles:
        assert re.search(r"\tv(mla|mul|qrdmulh)\S*\tq\d", function), function[:200]
        assert not re.search(r"\tv(ml[as]|fm[as]|mul|add|cmp)\S*\.f32\ts\d", function), function[
            :200
        ]


@pytest.mark.parametrize("target", [name for name in TARGETS if name == "cortex-a53"])
def test_arm_code_suits_old_cores_and_large_pages(target):
    program = built(TARGETS[target][0], "run_bundle") / "run_bundle"
    segments = call_tool("aarch64-linux-gnu-readelf", "-lW", program)
    assert {x.split()[-1] for x in segments.splitlines() if " LOAD " in x} == {"0x4000"}
    functions = call_tool("aarch64-linux-gnu-objdump", "-dC", program).split("\n\n")
    newer = [
        x.split("\n")[0] for x in functions if re.search(r"\t(sdot|ldadd|cas|swp|sqrdmlah)\w*\t", x)
    ]
    # libgcc's __aarch64_ helpers test the CPU before they use an ARMv8.1 atomic.
    assert newer and all("es::neon_dot::" in name or "<__aarch64_" in name for name in newer)

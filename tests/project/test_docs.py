"""Runs each page's Python and `edgesight` examples in order, among files of the names they use.

test_c_api.py has the examples in C, and test_install.py and test_cross_build.py the builds.
"""

import re
from itertools import pairwise
from pathlib import Path

import cv2
import edgesight as es
import numpy as np
import pytest
import toy_models as toys
from clips import walk, write_clip
from doc_pages import FENCE, PAGES, commands, examples
from edgesight.cli import main
from edgesight.core.manifest import read_manifest
from edgesight.tools.export.converter import find_converter
from support import PHOTO_FACE, ROOT, assert_one_face, need

# These need hardware or downloads, so only their options are checked.
OUT_OF_REACH = re.compile(r"detect (0|picamera)\b|cuda|--labelled data/|\.safetensors")
MISSING_DEVICE = re.compile(r'device="(cuda|delegate:)')
# Of two values for an option, the later counts.
SHORTER = {
    ("bench",): ["--seconds", "0.01", "--repeats", "1", "--precision", "auto"],
    ("train", "detector"): ["--steps", "1", "--batch-size", "1"],
    ("train", "ear"): ["--epochs", "1"],
}
OUTPUT_OPTIONS = ("--output", "--crops", "--plot", "--report", "--markdown", "--save-ranges")
# What the text around the examples defines.
GIVEN = {"es": es, "down": np.eye(2, 4), "up": np.eye(3, 2), "bias": None, "x": np.ones(4)}


def link(name, target):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).symlink_to(target)


@pytest.fixture
def files(run, photo, weights, data, tmp_path):
    cv2.imwrite("photo.jpg", photo)
    write_clip("clip.mp4", walk(photo, 3), codec="mp4v")
    toys.save(tmp_path, toys.ssd(), name="mine")
    for name in ("holiday/a.jpg", "my-photos/a.jpg"):
        link(name, tmp_path / "photo.jpg")
    for folder in ("python", "training"):
        link(folder, ROOT / folder)
    link("anything.onnx", tmp_path / "mine.onnx")

    people = sorted((data / "ears/test").iterdir())[:4]
    for folder in ("people", "PEOPLE", "earvn/test"):
        for person in people:
            for crop in sorted(person.iterdir())[:2]:
                link(f"{folder}/{person.name}/{crop.name}", crop)
    Path("groups.csv").write_text("".join(f"{x.name},{n % 2}\n" for n, x in enumerate(people)))
    link("demographics_val.csv", data / "wider/demographics_val.csv")
    ear = min(people[0].iterdir())
    for name in ("ada-1", "ada-2", "ada-3", "door", "left", "a", "b", "photos/ada/a", "visitors/a"):
        link(f"{name}.jpg", ear)

    for folder, source, labels in (
        ("WIDER", "wider", "ground_truth"),
        ("FDDB", "fddb", "FDDB-folds"),
    ):
        link(f"{folder}/{labels}", data / source / labels)
        image = min((data / source).rglob("*.jpg"))
        link(folder / image.relative_to(data / source), image)
    for name in ("pi4", "main", "branch", "main/1", "branch/1"):
        link(f"{name}.json", ROOT / "tests/formats/bench-v1.json")


def check_options(words):
    command = main
    while words and hasattr(command, "get_command") and not words[0].startswith("-"):
        command, words = command.get_command(None, words[0]), words[1:]
        assert command
    parser = command.make_parser(command.make_context(None, [], resilient_parsing=True))
    parser.ignore_unknown_options, parser.ctx.resilient_parsing = False, False
    assert not parser.parse_args(words)[1]


def run_command(run, words):
    if OUT_OF_REACH.search(" ".join(words)):
        return check_options(words)
    if words[0] == "train":
        pytest.importorskip("torch")
    if words[0] == "export":
        try:
            find_converter()
        except es.DeviceError as error:
            need(False, str(error))
    shorter = next((x for start, x in SHORTER.items() if tuple(words[: len(start)]) == start), [])
    result = run(*words, *shorter)
    assert result.exit_code == 0, f"{words}: {result.output}"
    for option, value in pairwise(words):
        assert option not in OUTPUT_OPTIONS or value[0] == "-" or Path(value).exists(), words
    return None


def run_code(code, names):
    if MISSING_DEVICE.search(code):
        with pytest.raises(es.DeviceError):
            exec(code, names)
    else:
        exec(code, names)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page, "python", "sh")])
def test_the_examples_run(page, run, files):
    names = dict(GIVEN)
    for language, block in examples(page, "python", "sh"):
        if language == "python":
            run_code(block, names)
            continue
        for program, *words in commands(block):
            if program == "edgesight":
                run_command(run, words)
            elif program == "python" and words[0].endswith(".py"):
                assert (ROOT / words[0]).is_file()


def test_a_mistyped_option_is_noticed():
    with pytest.raises(Exception, match="No such option"):
        check_options(["train", "ear", "folder", "--epoch", "1"])


def test_the_phone_example_finds_the_face(photo):
    names = {}
    exec(examples("docs/mobile.md", "python")[0][1], names)
    y, v, u = cv2.split(cv2.cvtColor(np.rot90(photo).copy(), cv2.COLOR_BGR2YCrCb))
    chroma = memoryview(np.dstack([v, u])[::2, ::2].tobytes())
    planes = (y.tobytes(), 480, 1), (chroma[1:], 480, 2), (chroma, 480, 2)
    assert_one_face(names["faces_in"](planes, 480, 640, 90), PHOTO_FACE)


def test_the_manifests_are_valid(tmp_path):
    def read(*pages):
        blocks = (block for page in pages for _, block in examples(f"docs/{page}.md", "toml"))
        (tmp_path / "mine.toml").write_text("\n".join(blocks))
        return read_manifest(tmp_path / "mine.toml")

    assert read("models", "litert").tflite.weights.file == "mine.tflite"
    assert read("ear-models").embedding.false_match_curve


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", FENCE.sub("", target.read_text()))
            assert anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]

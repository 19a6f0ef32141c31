"""The gallery's file: private, durable, forgetful, and readable by later releases."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path, PureWindowsPath

import edgesight as es
import numpy as np
import pytest
from edgesight.tasks.gallery.store import sqlite_uri
from support import ROOT
from toy_embeddings import ToyEars, random_ears

PRELUDE = """
import os, sys
import edgesight as es
from edgesight.tasks.gallery.tables import Tables
from toy_embeddings import ToyEars, random_ears
"""


def start(code, *arguments):
    command = [sys.executable, "-c", PRELUDE + code, *map(str, arguments)]
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    return subprocess.Popen(command, cwd=ROOT / "tests/helpers", text=True, umask=0, **pipes)


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement, values).fetchall()


def modes(folder):
    return {file.name: file.stat().st_mode & 0o777 for file in folder.iterdir()}


@pytest.fixture
def path(tmp_path):
    es.Gallery(tmp_path / "people.db", ToyEars()).enroll("ada", random_ears(2, 0))
    return tmp_path / "people.db"


@pytest.mark.parametrize("version", [1, 2])
def test_every_format_opens_whole(version, tmp_path):
    pinned = ROOT / f"tests/formats/gallery-v{version}.db"
    gallery = es.Gallery(shutil.copy(pinned, tmp_path), ToyEars())
    assert (gallery.model, gallery.people()) == ("toy", {"Zoë": 1, "ada": 3})
    for name, rows in (("ada", random_ears(3, 0)), ("Zoë", random_ears(1, 2))):
        assert all(gallery.identify(row)[0].name == name for row in rows)
        assert gallery.verify(name, sum(rows)).score == pytest.approx(1)
    assert gallery.path.read_bytes() == pinned.read_bytes()
    gallery.enroll("bob", random_ears(3, 1))  # into two freed slots and a new one
    assert sql(gallery.path, "PRAGMA user_version") == [(2,)]
    assert es.Gallery(gallery.path, ToyEars()).identify(sum(random_ears(3, 0)))[0]
    gallery.remove("ada")
    assert [x.name for x in gallery.identify(random_ears(3, 1)[0])] == ["bob", "Zoë"]


def test_look_alike_names_of_format_1_stay_within_reach(tmp_path):
    path = shutil.copy(ROOT / "tests/formats/gallery-v1.db", tmp_path)
    sql(path, "UPDATE people SET name = ? WHERE name = 'Zoë'", "a\u200bda")
    gallery = es.Gallery(path, ToyEars())
    assert gallery.verify("a\u200bda", random_ears(1, 2)[0])
    gallery.remove("ada")
    assert gallery.people() == {"a\u200bda": 1} and "ada" in gallery


def test_there_is_no_file_until_somebody_is_enrolled(tmp_path):
    gallery, (ear,) = es.Gallery(tmp_path / "mistyped/people.db", ToyEars()), random_ears(1, 0)
    assert (gallery.identify(ear), gallery.people(), len(gallery)) == ([], {}, 0)
    for call in (lambda: gallery.verify("ada", ear), lambda: gallery.remove("ada")):
        with pytest.raises(es.GalleryError, match="no such gallery"):
            call()
    with pytest.raises(es.ArgumentError):
        gallery.enroll("ada", [])
    assert not list(tmp_path.iterdir())
    es.Gallery(gallery.path, ToyEars()).enroll("ada", ear)
    assert gallery.identify(ear)[0].name == "ada"


def test_sqlite_takes_a_windows_network_path(path):
    """To Linux, //tmp/folder is /tmp/folder."""
    uri = sqlite_uri(PureWindowsPath(f"/{path}"))
    with closing(sqlite3.connect(uri, uri=True)) as db:
        assert db.execute("SELECT name FROM people").fetchall() == [("ada",)]
    assert sqlite_uri(PureWindowsPath(r"\\nas\a b\g.db")) == "file:////nas/a%20b/g.db?mode=rw"
    assert sqlite_uri(PureWindowsPath(r"C:\g.db")) == "file:///C:/g.db?mode=rw"


def test_a_removed_person_is_gone_from_every_file(path):
    gallery, rows = es.Gallery(path, ToyEars()), random_ears(20, 1)
    gallery.enroll("Bob Kowalski", rows)
    gallery.enroll("eve", random_ears(3, 2))
    stored = sql(path, "SELECT embedding FROM embeddings WHERE slot BETWEEN 2 AND 21")
    marks = [b"Kowalski", *(blob[x : x + 16] for (blob,) in stored for x in (0, 1000, 2032))]
    assert sum(mark in path.read_bytes() for mark in marks) == 61
    gallery.remove("Bob Kowalski")
    assert list(path.parent.iterdir()) == [path]
    assert not any(mark in path.read_bytes() for mark in marks)
    assert gallery.verify("eve", sum(random_ears(3, 2)))


def test_no_copies_stay_behind_where_pages_split_and_merge(tmp_path):
    """With this much coming and going, secure_delete alone leaves some names in the file."""
    rng, gallery = np.random.default_rng(0), es.Gallery(tmp_path / "people.db", ToyEars(width=64))
    known = {}
    for _ in range(2):
        with gallery._store.writing(adding=True) as tables:
            for _ in range(500):
                name = rng.bytes(8).hex() * rng.integers(1, 60)
                known[name] = ToyEars().embed(rng.normal(size=(rng.integers(1, 4), 64)))
                tables.add(name, known[name])
        before, marks = gallery.path.read_bytes(), []
        with gallery._store.writing() as tables:
            for name in rng.choice(list(known), 350, replace=False).tolist():
                marks += [name[:16].encode(), *(row[:4].tobytes() for row in known.pop(name))]
                tables.erase(name)
        after = gallery.path.read_bytes()
        assert all(mark in before for mark in marks[::20])
        assert [mark for mark in marks if mark in after] == []
    assert gallery.people() == {name: len(rows) for name, rows in known.items()}
    assert sql(gallery.path, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("change", ["enroll('bob', random_ears(3000, 2))", "remove('bob')"])
def test_a_killed_writer_loses_nothing_confirmed(change, path):
    """It dies with part of the change in the file, as that outgrew SQLite's cache."""
    code = f"""
gallery = es.Gallery(sys.argv[1], ToyEars())
gallery.enroll("bob", random_ears(2000, 1))
print(hash(gallery.path.read_bytes()))
def stall(*_):
    print(hash(gallery.path.read_bytes()), flush=True)
    input()
Tables._assign = stall
gallery.{change}
"""
    with start(code, path) as writer:
        confirmed, torn = writer.stdout.readline(), writer.stdout.readline()
        writer.kill()
    assert torn and torn != confirmed
    assert modes(path.parent) == {"people.db": 0o600, "people.db-journal": 0o600}
    gallery = es.Gallery(path, ToyEars())
    assert gallery.people() == {"ada": 2, "bob": 2000}
    assert gallery.verify("bob", sum(random_ears(2000, 1))).score == pytest.approx(1)
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]
    gallery.remove("bob")
    assert list(modes(path.parent)) == ["people.db"] and b"bob" not in path.read_bytes()


def test_writers_at_once_create_one_gallery_and_lose_nothing(tmp_path):
    code = """
print(flush=True)
input()
gallery, me = es.Gallery(sys.argv[1], ToyEars()), int(sys.argv[2])
for step in range(15):
    ears = random_ears(2, 100 * me + step)
    gallery.enroll(f"{me}-{step}", ears[0])
    gallery.enroll("shared", ears[1])
    assert gallery.identify(ears[0])[0].name == f"{me}-{step}"
    if step % 3 == 0:
        gallery.remove(f"{me}-{step}")
"""
    writers = [start(code, tmp_path / "people.db", number) for number in range(3)]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        print(file=writer.stdin, flush=True)
    for writer in writers:
        writer.communicate(timeout=120)
        assert writer.returncode == 0
    kept = {f"{me}-{step}": 1 for me in range(3) for step in range(15) if step % 3}
    assert es.Gallery(tmp_path / "people.db").people() == kept | {"shared": 45}
    assert modes(tmp_path) == {"people.db": 0o600}


def test_a_full_disk_loses_nothing(path):
    code = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))
try:
    es.Gallery(sys.argv[1], ToyEars()).enroll("bob", random_ears(500, 1))
except es.GalleryError as error:
    print(error)
"""
    assert "people.db: disk I/O error" in start(code, path).communicate()[0]
    assert es.Gallery(path).people() == {"ada": 2}


def test_a_forked_process_uses_its_parents_gallery(path):
    code = """
gallery, (ear,) = es.Gallery(sys.argv[1], ToyEars()), random_ears(1, 1)
gallery.identify(ear)
if not os.fork():
    gallery.enroll("bob", ear)
    os._exit(0)
os.wait()
print(gallery.identify(ear)[0].name)
"""
    assert start(code, path).communicate()[0] == "bob\n"


def test_a_copy_or_an_empty_file_becomes_private(path):
    empty = path.with_name("odd ?#% name.db")
    empty.touch()
    for file in (path, empty):
        file.chmod(0o666)
        es.Gallery(file, ToyEars())
    assert modes(path.parent) == {path.name: 0o600, empty.name: 0o600}


def test_nobody_is_enrolled_where_others_can_read(path, monkeypatch):
    path.chmod(0o644)
    monkeypatch.setattr(Path, "chmod", lambda *_: None)  # as on FAT
    gallery = es.Gallery(path, ToyEars())
    with pytest.raises(es.GalleryError, match="others can read it"):
        gallery.enroll("bob", random_ears(1, 1))
    gallery.remove("ada")
    assert gallery.people() == {}


def test_other_weights_are_refused(path):
    with pytest.raises(es.GalleryError, match=r"enrolled with the weights toy \(a+\), not toy \(b"):
        es.Gallery(path, ToyEars("b" * 64))
    renamed = ToyEars()
    renamed.name = "copy"
    assert es.Gallery(path, renamed).verify("ada", sum(random_ears(2, 0)))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: x.write_text("name,ear\n" * 99), "not a gallery"),
        (lambda x: (x.unlink(), sql(x, "CREATE TABLE people (name)")), "not a gallery"),
        (lambda x: sql(x, "PRAGMA user_version = 3"), "version 3.*upgrade"),
        (lambda x: os.truncate(x, 40_000), "damaged"),
    ],
)
def test_other_files_are_refused_and_left_alone(spoil, message, path):
    spoil(path)
    path.chmod(0o644)
    before = path.read_bytes()
    with pytest.raises(es.GalleryError, match=message):
        es.Gallery(path, ToyEars())
    assert (path.read_bytes(), modes(path.parent)) == (before, {path.name: 0o644})


def test_a_missing_gallery_is_not_made_up(path):
    gallery = es.Gallery(path, ToyEars())
    path.unlink()
    with pytest.raises(es.GalleryError, match="unable to open"):
        gallery.enroll("bob", random_ears(1, 1))
    with pytest.raises(es.GalleryError, match="no such gallery"):
        es.Gallery(path)
    assert not path.exists()


def test_a_damaged_embedding_matches_nobody(path):
    gallery, (ear,) = es.Gallery(path, ToyEars()), random_ears(1, 1)
    gallery.enroll("bob", ear)
    sql(path, "UPDATE embeddings SET embedding = ? WHERE slot = 1", (ear * 1e9).tobytes())
    with pytest.raises(es.GalleryError, match="'ada' is damaged"):
        gallery.identify(ear)
    gallery.remove("ada")
    assert gallery.identify(ear)[0].name == "bob"

"""The tables of a gallery's file. docs/gallery-file.md describes them."""

from __future__ import annotations

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgesight.core.errors import GalleryError
from edgesight.tasks.gallery.names import visible

FORMAT = 2
NOBODY = 0  # owns the free slots

_APPLICATION_ID = int.from_bytes(b"EsGa", "big")
_BATCH_ROWS = 128
_QUICKLY_CHECKED_BYTES = 16 << 20

# secure_delete zeroes a deleted row, but not the copies left where rows moved between pages.
# So embeddings never move: their rows, all of one size, are only appended or overwritten.
_VERSION_1 = (
    f"PRAGMA application_id = {_APPLICATION_ID}",
    "PRAGMA user_version = 1",
    "CREATE TABLE weights (name TEXT NOT NULL, sha256 TEXT NOT NULL)",
    "CREATE TABLE people (person INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE)",
    "CREATE TABLE embeddings (slot INTEGER PRIMARY KEY, embedding BLOB NOT NULL)",
    "CREATE TABLE owners (slot INTEGER PRIMARY KEY, person INTEGER NOT NULL)",
    "CREATE INDEX slots_by_person ON owners (person)",
    "CREATE TABLE changes (id INTEGER PRIMARY KEY, slot INTEGER NOT NULL, stamp INTEGER NOT NULL)",
)
_TO_VERSION_2 = (
    "PRAGMA user_version = 2",
    *(f"ALTER TABLE {x} ADD COLUMN checksum INTEGER" for x in ("weights", "people", "owners")),
    "ALTER TABLE people ADD COLUMN visible TEXT",
    "CREATE INDEX people_by_visible ON people (visible) WHERE visible IS NOT NULL",
    "UPDATE weights SET checksum = crc(name, sha256)",
    "UPDATE people SET checksum = crc(person, name), visible = nullif(seen_as(name), name)",
    "UPDATE owners SET checksum = "
    "crc(slot, person, (SELECT embedding FROM embeddings WHERE slot = owners.slot))",
)

Rows = NDArray[np.float32]
Change = tuple[int, int]  # its number, and a random stamp that tells copies of a file apart


class Weights(NamedTuple):
    name: str
    sha256: str


class Batch(NamedTuple):
    slots: tuple[int, ...]
    people: tuple[int, ...]
    embeddings: Rows


def create_tables(db: sqlite3.Connection, weights: Weights) -> None:
    for statement in _VERSION_1:
        db.execute(statement)
    db.execute("INSERT INTO weights VALUES (?, ?)", weights)
    Tables(db, Path()).upgrade()


def _crc(first: object, *others: object) -> int:
    crc = zlib.crc32(f"{first}".encode())
    for value in others:
        crc = zlib.crc32(value if isinstance(value, bytes) else f" {value}".encode(), crc)
    return crc


class Tables:
    """What can be asked and done within one transaction."""

    def __init__(self, db: sqlite3.Connection, path: Path, on_disk: bool = True) -> None:
        self._db, self._path, self._on_disk = db, path, on_disk
        if self._number("PRAGMA application_id") != _APPLICATION_ID:
            raise GalleryError(f"{path}: not a gallery")
        self.version = self._number("PRAGMA user_version")
        if not 1 <= self.version <= FORMAT:
            raise GalleryError(
                f"{path}: its format is version {self.version}, and this edgesight reads "
                f"up to version {FORMAT}; upgrade edgesight"
            )
        db.create_function("crc", -1, _crc)
        db.create_function("seen_as", 1, visible)
        row = db.execute(f"SELECT name, sha256, {self._checksum} FROM weights").fetchone()
        if not row or not self._is_whole(row) or not all(isinstance(x, str) for x in row[:2]):
            raise self._damaged("names no weights")
        self.weights = Weights(*row[:2])

    @property
    def _checksum(self) -> str:
        return "checksum" if self.version > 1 else "NULL"

    def _is_whole(self, row: tuple[Any, ...]) -> bool:
        """The row ends in its checksum."""
        return self.version == 1 or _crc(*row[:-1]) == row[-1]

    def _damaged(self, how: str) -> GalleryError:
        return GalleryError(f"{self._path}: it is damaged, and {how}")

    def _number(self, query: str, *values: object) -> int:
        """The first value found, or 0."""
        row = self._db.execute(query, values).fetchone()
        if not isinstance(number := (row[0] or 0) if row else 0, int):
            raise self._damaged("a number in it is not one")
        return number

    def check_structure(self) -> None:
        """SQLite's check compares each name and owner with its copy in an index."""
        query = "SELECT pk FROM pragma_table_info(?) WHERE cid = 0 AND type = 'INTEGER'"
        if not all(self._number(query, x) for x in ("people", "embeddings", "owners", "changes")):
            raise self._damaged("a table has lost its key")
        size = self._number("PRAGMA page_count") * self._number("PRAGMA page_size")
        if self.version > 1 and size > _QUICKLY_CHECKED_BYTES:
            return  # checksums still guard every row that is read
        if self._db.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
            raise self._damaged("fails SQLite's integrity check; put a backup in its place")

    def upgrade(self) -> None:
        if self.version == 1:
            self.check_structure()  # or damage would get a checksum
            for statement in _TO_VERSION_2:
                self._db.execute(statement)
            self.version = 2

    def find(self, name: str) -> int:
        """Version 1 may hold names that look alike, so the very name comes first."""
        seen = "visible" if self.version > 1 else "seen_as(name)"
        for column, value in (("name", name), ("name", visible(name)), (seen, visible(name))):
            if person := self._number(f"SELECT person FROM people WHERE {column} = ?", value):
                if visible(self.name(person)) != visible(name):
                    raise self._damaged("a name leads to somebody else")
                return person
        return NOBODY

    def person(self, name: str) -> int:
        if (person := self.find(name)) == NOBODY:
            missing = "" if self._on_disk else "there is no such gallery, so "
            raise GalleryError(f"{self._path}: {missing}nobody named {name!r} is enrolled")
        return person

    def name(self, person: int) -> str:
        query = f"SELECT person, name, {self._checksum} FROM people WHERE person = ?"
        return self._name_in(self._db.execute(query, (person,)).fetchone())

    def _name_in(self, row: tuple[Any, ...] | None) -> str:
        if not row or not self._is_whole(row) or not isinstance(name := row[1], str):
            raise self._damaged("a name is lost")
        return name

    def head_count(self) -> int:
        return self._number("SELECT count(*) FROM people")

    def image_count(self, person: int) -> int:
        return self._number("SELECT count(*) FROM owners WHERE person = ?", person)

    def image_counts(self) -> dict[str, int]:
        images = "SELECT count(*) FROM owners WHERE person = people.person"
        query = f"SELECT person, name, {self._checksum}, ({images}) FROM people ORDER BY name"
        return {self._name_in(row[:3]): row[3] for row in self._db.execute(query)}

    def last_change(self) -> Change | None:
        query = "SELECT id, stamp FROM changes ORDER BY id DESC LIMIT 1"
        change: Change | None = self._db.execute(query).fetchone()
        return change

    def has_change(self, change: Change) -> bool:
        return bool(self._number("SELECT 1 FROM changes WHERE id = ? AND stamp = ?", *change))

    def slots_since(self, change: Change) -> list[int]:
        query = "SELECT slot FROM changes WHERE id > ?"
        return [slot for (slot,) in self._db.execute(query, change[:1])]

    def embeddings_of(self, person: int, width: int) -> list[Batch]:
        if batches := list(self._batches(width, "WHERE person = ?", person)):
            return batches
        raise self._damaged(f"{self.name(person)!r} has no embeddings")

    def embeddings_since(self, change: Change | None, width: int) -> Iterator[Batch]:
        if change is None:
            return self._batches(width, "")
        changed = "WHERE slot IN (SELECT slot FROM changes WHERE id > ?)"
        return self._batches(width, changed, change[0])

    def _batches(self, width: int, condition: str, *values: int) -> Iterator[Batch]:
        """Free slots are left out."""
        query = (
            f"SELECT slot, person, embedding, {self._checksum} "
            f"FROM owners LEFT JOIN embeddings USING (slot) {condition}"
        )
        with closing(self._db.execute(query, values)) as cursor:
            while rows := cursor.fetchmany(_BATCH_ROWS):
                for row in rows:
                    is_vector = isinstance(row[2], bytes) and len(row[2]) == 4 * width
                    if not (is_vector and isinstance(row[1], int) and self._is_whole(row)):
                        raise self._damaged_embedding(row[1])
                if not (rows := [row for row in rows if row[1] != NOBODY]):
                    continue
                slots, people, blobs, _ = zip(*rows, strict=True)
                embeddings = np.frombuffer(b"".join(blobs), "<f4").reshape(len(rows), width)
                # In version 1, only its length shows that an embedding is damaged.
                whole = abs(np.einsum("ij,ij->i", embeddings, embeddings) - 1) < 0.01
                if not whole.all():
                    raise self._damaged_embedding(people[whole.argmin()])
                yield Batch(slots, people, embeddings)

    def _damaged_embedding(self, person: int) -> GalleryError:
        if person == NOBODY:
            return self._damaged("an embedding has lost its owner")
        return GalleryError(
            f"{self._path}: an embedding of {self.name(person)!r} is damaged; "
            "remove that person and enrol them again"
        )

    def add(self, name: str, embeddings: Rows) -> int:
        """Returns the person's number."""
        db = self._db
        if (person := self.find(name)) == NOBODY:
            person = self._number("SELECT max(person) FROM people") + 1
            row = (person, name, _crc(person, name), visible(name), name)
            db.execute("INSERT INTO people VALUES (?, ?, ?, nullif(?, ?))", row)
        end = self._number("SELECT max(slot) + 1 FROM embeddings")
        query = "SELECT slot FROM owners WHERE person = ? LIMIT ?"
        free = [slot for (slot,) in db.execute(query, (NOBODY, len(embeddings)))]
        new = range(end, end + len(embeddings) - len(free))
        blobs = (row.tobytes() for row in embeddings.astype("<f4", copy=False))
        for slot in free:
            db.execute("UPDATE embeddings SET embedding = ? WHERE slot = ?", (next(blobs), slot))
        db.executemany("INSERT INTO embeddings VALUES (?, ?)", zip(new, blobs, strict=True))
        self._assign([*free, *new], person)
        return person

    def erase(self, name: str) -> None:
        db, person = self._db, self.person(name)
        query = "SELECT slot FROM owners WHERE person = ?"
        slots = [slot for (slot,) in db.execute(query, (person,))]
        blank = "UPDATE embeddings SET embedding = zeroblob(length(embedding)) WHERE slot = ?"
        db.executemany(blank, zip(slots))
        self._assign(slots, NOBODY)
        # Names do move between pages. Emptying their table zeroes every page of it.
        db.execute("CREATE TEMP TABLE kept AS SELECT * FROM people WHERE person != ?", (person,))
        db.execute("DELETE FROM people")
        db.execute("INSERT INTO people SELECT * FROM kept")
        db.execute("DROP TABLE kept")

    def _assign(self, slots: list[int], person: int) -> None:
        self._db.executemany(
            "REPLACE INTO owners SELECT slot, :person, crc(slot, :person, embedding) "
            "FROM embeddings WHERE slot = :slot",
            ({"slot": slot, "person": person} for slot in slots),
        )
        self._db.executemany("INSERT INTO changes (slot, stamp) VALUES (?, random())", zip(slots))

"""The gallery's SQLite file."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgesight.core.errors import GalleryError

FORMAT = 1
NOBODY = 0  # owns the free slots

_APPLICATION_ID = int.from_bytes(b"EsGa", "big")
_WAIT_SECONDS = 60
_BATCH_ROWS = 128

# secure_delete zeroes a deleted row, but not the copies left where rows moved between pages.
# So embeddings never move: their rows, all of one size, are only appended or overwritten.
_SCHEMA = (
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
    "CREATE TABLE weights (name TEXT NOT NULL, sha256 TEXT NOT NULL)",
    "CREATE TABLE people (person INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE)",
    "CREATE TABLE embeddings (slot INTEGER PRIMARY KEY, embedding BLOB NOT NULL)",
    "CREATE TABLE owners (slot INTEGER PRIMARY KEY, person INTEGER NOT NULL)",
    "CREATE INDEX slots_by_person ON owners (person)",
    "CREATE TABLE changes (id INTEGER PRIMARY KEY, slot INTEGER NOT NULL, stamp INTEGER NOT NULL)",
)
_WRITING = (
    "PRAGMA page_size = 16384",  # the default page has room for one embedding, and wastes half
    "PRAGMA secure_delete = ON",
    "PRAGMA temp_store = MEMORY",
    "PRAGMA synchronous = EXTRA",
    "PRAGMA fullfsync = ON",
    "BEGIN IMMEDIATE",
)

Rows = NDArray[np.float32]
Change = tuple[int, int]  # its number, and a random stamp that tells copies of a file apart


class Weights(NamedTuple):
    name: str
    sha256: str


class Batch(NamedTuple):
    slots: NDArray[np.intp]
    people: NDArray[np.intp]
    embeddings: Rows


class Store:
    """Each transaction has a connection of its own, so threads and forked processes share none.

    With `weights`, a missing file is created, and one made by other weights is refused.
    """

    def __init__(self, path: str | os.PathLike[str], weights: Weights | None) -> None:
        self.path, self._weights = Path(path).resolve(), weights
        if weights:
            self._create(weights)
        elif not self.path.exists():
            raise GalleryError(f"{self.path}: there is no such gallery")
        with self.reading() as tables:
            self.weights = tables.weights
        self._make_private()

    @contextmanager
    def reading(self) -> Iterator[Tables]:
        with self._transaction("BEGIN") as db:
            yield self._tables(db)

    @contextmanager
    def writing(self, adding: bool = False) -> Iterator[Tables]:
        with self._transaction(*_WRITING) as db:
            tables = self._tables(db)
            if not self._make_private() and adding:
                raise GalleryError(
                    f"{self.path}: others can read it, and that cannot be changed; "
                    "keep the gallery in a file of your own, on a file system with permissions"
                )
            yield tables

    @contextmanager
    def _transaction(self, *opening: str) -> Iterator[sqlite3.Connection]:
        uri = f"{self.path.as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(uri, _WAIT_SECONDS, isolation_level=None, uri=True)) as db:
                for statement in opening:
                    db.execute(statement)
                with db:
                    yield db
        except sqlite3.OperationalError as error:
            raise GalleryError(f"{self.path}: {error}") from error
        except sqlite3.DatabaseError as error:
            raise GalleryError(f"{self.path}: not a gallery, or damaged ({error})") from error

    def _create(self, weights: Weights) -> None:
        def is_blank(db: sqlite3.Connection) -> bool:
            return not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]

        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                self.path.touch(0o600, exist_ok=False)
        except OSError as error:
            raise GalleryError(f"{self.path}: it cannot be created ({error})") from error
        with self._transaction("BEGIN") as db:
            if not is_blank(db):
                return
        with self._transaction(_WRITING[0], "PRAGMA auto_vacuum = NONE", *_WRITING[1:]) as db:
            if is_blank(db):  # another process may have been quicker
                for statement in _SCHEMA:
                    db.execute(statement)
                db.execute("INSERT INTO weights VALUES (?, ?)", weights)

    def _tables(self, db: sqlite3.Connection) -> Tables:
        if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise GalleryError(f"{self.path}: not a gallery")
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) != FORMAT:
            raise GalleryError(
                f"{self.path}: its format is version {version}, and this edgesight reads "
                f"version {FORMAT}; upgrade edgesight"
            )
        tables = Tables(db, self.path)
        theirs, ours = tables.weights, self._weights
        if ours and ours.sha256 != theirs.sha256:
            raise GalleryError(
                f"{self.path}: it was enrolled with the weights {theirs.name} "
                f"({theirs.sha256[:12]}), not {ours.name} ({ours.sha256[:12]}); "
                "use those, or enrol everybody again in a new gallery"
            )
        return tables

    def _make_private(self) -> bool:
        """Copying a file often widens its mode. SQLite gives its journal the file's mode."""
        if os.name == "posix" and (mode := self.path.stat().st_mode) & 0o077:
            with suppress(OSError):
                self.path.chmod(mode & 0o600)
            return not self.path.stat().st_mode & 0o077
        return True


class Tables:
    """What can be asked and done within one transaction."""

    def __init__(self, db: sqlite3.Connection, path: Path) -> None:
        self._db, self._path = db, path
        if not (weights := db.execute("SELECT name, sha256 FROM weights").fetchone()):
            raise GalleryError(f"{path}: it is damaged, and names no weights")
        self.weights = Weights(*weights)

    def _number(self, query: str, *values: object) -> int:
        """The first value found, or 0."""
        row = self._db.execute(query, values).fetchone()
        return int(row[0] or 0) if row else 0

    def find(self, name: str) -> int:
        return self._number("SELECT person FROM people WHERE name = ?", name)

    def person(self, name: str) -> int:
        if (person := self.find(name)) == NOBODY:
            raise GalleryError(f"{self._path}: nobody named {name!r} is enrolled")
        return person

    def name(self, person: int) -> str:
        row = self._db.execute("SELECT name FROM people WHERE person = ?", (person,)).fetchone()
        if not row:
            raise GalleryError(f"{self._path}: it is damaged, and an embedding has no name")
        return str(row[0])

    def head_count(self) -> int:
        return self._number("SELECT count(*) FROM people")

    def slot_count(self) -> int:
        return self._number("SELECT max(slot) + 1 FROM embeddings")

    def image_counts(self) -> dict[str, int]:
        query = "SELECT name, count(*) FROM people JOIN owners USING (person) GROUP BY name"
        return dict(self._db.execute(f"{query} ORDER BY name"))

    def last_change(self) -> Change | None:
        query = "SELECT id, stamp FROM changes ORDER BY id DESC LIMIT 1"
        change: Change | None = self._db.execute(query).fetchone()
        return change

    def has_change(self, change: Change) -> bool:
        return bool(self._number("SELECT 1 FROM changes WHERE id = ? AND stamp = ?", *change))

    def embeddings_of(self, person: int, width: int) -> Iterator[Batch]:
        return self._batches(width, "WHERE person = ?", person)

    def embeddings_since(self, change: Change | None, width: int) -> Iterator[Batch]:
        if change is None:
            return self._batches(width, "")
        changed = "WHERE slot IN (SELECT slot FROM changes WHERE id > ?)"
        return self._batches(width, changed, change[0])

    def _batches(self, width: int, condition: str, *values: int) -> Iterator[Batch]:
        query = (
            f"SELECT slot, person, embedding FROM owners JOIN embeddings USING (slot) {condition}"
        )
        with closing(self._db.execute(query, values)) as cursor:
            while rows := cursor.fetchmany(_BATCH_ROWS):
                slots, people, blobs = zip(*rows, strict=True)
                try:
                    embeddings = np.frombuffer(b"".join(blobs), "<f4").reshape(len(rows), width)
                except (TypeError, ValueError) as error:
                    raise GalleryError(f"{self._path}: its embeddings are damaged") from error
                batch = Batch(np.array(slots), np.array(people), embeddings)
                # SQLite has no checksums, and one flipped exponent could match every stranger.
                whole = abs(np.einsum("ij,ij->i", embeddings, embeddings) - 1) < 0.01
                if len(damaged := batch.people[~whole & (batch.people != NOBODY)]):
                    raise GalleryError(
                        f"{self._path}: an embedding of {self.name(int(damaged[0]))!r} is "
                        "damaged; remove that person and enrol them again"
                    )
                yield batch

    def add(self, name: str, embeddings: Rows) -> None:
        db = self._db
        db.execute("INSERT OR IGNORE INTO people (name) VALUES (?)", (name,))
        person, end = self.person(name), self.slot_count()
        query = "SELECT slot FROM owners WHERE person = ? LIMIT ?"
        free = [slot for (slot,) in db.execute(query, (NOBODY, len(embeddings)))]
        new = range(end, end + len(embeddings) - len(free))
        blobs = (row.tobytes() for row in embeddings.astype("<f4", copy=False))
        for slot in free:
            db.execute("UPDATE embeddings SET embedding = ? WHERE slot = ?", (next(blobs), slot))
        db.executemany("INSERT INTO embeddings VALUES (?, ?)", zip(new, blobs, strict=True))
        self._assign([*free, *new], person)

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
        self._db.executemany("REPLACE INTO owners VALUES (?, ?)", ((x, person) for x in slots))
        self._db.executemany("INSERT INTO changes (slot, stamp) VALUES (?, random())", zip(slots))

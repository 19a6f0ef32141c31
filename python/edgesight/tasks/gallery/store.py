"""The gallery's SQLite file: opening it, keeping it private, and its transactions."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePath

from edgesight.core.errors import GalleryError
from edgesight.tasks.gallery.tables import Tables, Weights, create_tables

_WAIT_SECONDS = 60

_WRITING = (
    "PRAGMA page_size = 16384",  # the default page has room for one embedding, and wastes half
    "PRAGMA secure_delete = ON",
    "PRAGMA temp_store = MEMORY",
    "PRAGMA synchronous = EXTRA",
    "PRAGMA fullfsync = ON",
    "BEGIN IMMEDIATE",
)


def sqlite_uri(path: PurePath) -> str:
    """SQLite refuses a host in a URI, but takes a Windows network path after an empty one."""
    place = path.as_uri().removeprefix("file://")
    return f"file://{'' if place.startswith('/') else '//'}{place}?mode=rw"


class Store:
    """Each transaction has a connection of its own, so threads and forked processes share none.

    With `weights`, a missing file reads as an empty gallery until somebody is added, and one made
    by other weights is refused.
    """

    def __init__(self, path: str | os.PathLike[str], weights: Weights | None) -> None:
        self.path, self._weights = Path(path).resolve(), weights
        self._unwritten = weights  # for the new file; None once the file is known to be there
        if not weights and not self.path.exists():
            raise GalleryError(f"{self.path}: there is no such gallery")
        with self.reading() as tables:
            self.weights = tables.weights
            tables.check_structure()
        if self.path.exists():
            self._make_private()

    @contextmanager
    def reading(self) -> Iterator[Tables]:
        if (weights := self._unwritten) and self._is_blank():
            with closing(sqlite3.connect(":memory:")) as db:
                create_tables(db, weights)
                yield Tables(db, self.path, on_disk=False)
        else:
            with self._transaction("BEGIN") as db:
                yield self._tables(db)

    @contextmanager
    def writing(self, adding: bool = False) -> Iterator[Tables]:
        if adding and (weights := self._unwritten):
            self._create(weights)
        with self._transaction(*_WRITING) as db:
            tables = self._tables(db)
            if not self._make_private() and adding:
                raise GalleryError(
                    f"{self.path}: others can read it, and that cannot be changed; "
                    "keep the gallery in a file of your own, on a file system with permissions"
                )
            tables.upgrade()
            yield tables

    @contextmanager
    def _transaction(self, *opening: str) -> Iterator[sqlite3.Connection]:
        uri = sqlite_uri(self.path)
        try:
            with closing(sqlite3.connect(uri, _WAIT_SECONDS, isolation_level=None, uri=True)) as db:
                for statement in opening:
                    db.execute(statement)
                with db:
                    yield db
        except sqlite3.OperationalError as error:
            raise GalleryError(f"{self.path}: {error}") from error
        # SQLite quotes damaged bytes in its messages, which Python then fails to decode.
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            raise GalleryError(f"{self.path}: not a gallery, or damaged ({error})") from error

    def _is_blank(self) -> bool:
        if not self.path.exists():
            return True
        with self._transaction("BEGIN") as db:
            return _has_one_page_at_most(db)

    def _create(self, weights: Weights) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                self.path.touch(0o600, exist_ok=False)
        except OSError as error:
            raise GalleryError(f"{self.path}: it cannot be created ({error})") from error
        if self._is_blank():
            with self._transaction(_WRITING[0], "PRAGMA auto_vacuum = NONE", *_WRITING[1:]) as db:
                if _has_one_page_at_most(db):  # another process may have been quicker
                    create_tables(db, weights)

    def _tables(self, db: sqlite3.Connection) -> Tables:
        tables = Tables(db, self.path)
        theirs, ours = tables.weights, self._weights
        if ours and ours.sha256 != theirs.sha256:
            raise GalleryError(
                f"{self.path}: it was enrolled with the weights {theirs.name} "
                f"({theirs.sha256[:12]}), not {ours.name} ({ours.sha256[:12]}); "
                "use those, or enrol everybody again in a new gallery"
            )
        self._unwritten = None
        return tables

    def _make_private(self) -> bool:
        """Copying a file often widens its mode. SQLite gives its journal the file's mode."""
        if os.name == "posix" and (mode := self.path.stat().st_mode) & 0o077:
            with suppress(OSError):
                self.path.chmod(mode & 0o600)
            return not self.path.stat().st_mode & 0o077
        return True


def _has_one_page_at_most(db: sqlite3.Connection) -> bool:
    """Then it has no table, and is not a gallery whose list of tables is damaged either."""
    return bool(db.execute("PRAGMA page_count").fetchone()[0] <= 1)

"""A matcher that holds everybody in a gallery, kept in step with the file."""

from __future__ import annotations

from edgesight import _core
from edgesight.tasks.gallery.tables import NOBODY, Change, Tables


class Index:
    def __init__(self, matcher: _core.Matcher, width: int) -> None:
        self._matcher, self._width = matcher, width
        self._owners: dict[int, int] = {}  # by slot
        self._seen: Change | None = None

    def updated(self, tables: Tables) -> _core.Matcher:
        """Reads only the slots that changed, whichever process changed them."""
        latest = tables.last_change()
        if latest and latest == self._seen:
            return self._matcher
        seen, self._seen = self._seen, None  # after an error, everything is read again
        if seen and tables.has_change(seen):
            # A slot changes hands only when its owner is removed, with all their slots.
            for slot in tables.slots_since(seen):
                self._matcher.remove(self._owners.pop(slot, NOBODY))
        else:  # the first time, or a backup took the file's place
            for person in self._owners.values():
                self._matcher.remove(person)
            seen, self._owners = None, {}
        for slots, people, embeddings in tables.embeddings_since(seen, self._width):
            self._owners.update(zip(slots, people, strict=True))
            self._matcher.add(people, embeddings)
        self._seen = latest
        return self._matcher

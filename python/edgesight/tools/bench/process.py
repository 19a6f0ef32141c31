"""Starts a worker, and watches it from outside."""

from __future__ import annotations

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import psutil

from edgesight.tools.bench.results import Status

# The worker finds modules where this process does, and never in the current folder.
PROGRAM = (
    "import sys; sys.path[:] = sys.argv[2:]\n"
    "from edgesight.tools.bench.worker import main; main(sys.argv[1])"
)


class Failure(Exception):
    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status


class OutOfTime(Failure):
    pass


class Worker:
    def __init__(self, process: subprocess.Popen[bytes], errors: IO[bytes], limit: float) -> None:
        self._process, self._errors, self._limit = process, errors, limit
        self._expired = False

    def listen(self) -> dict[str, Any]:
        assert self._process.stdout
        line = self._process.stdout.readline()
        if not line.endswith(b"\n"):
            raise self._death()
        fields: dict[str, Any] = json.loads(line)
        if "refused" in fields:
            raise Failure("refused", fields["refused"])
        return fields

    def release(self) -> None:
        assert self._process.stdin
        with suppress(OSError):  # the next `listen` says what it died of
            os.write(self._process.stdin.fileno(), b"\n")

    def alive(self) -> bool:
        return self._process.poll() is None

    def expire(self) -> None:
        self._expired = True
        self._process.kill()

    def memory(self) -> tuple[float, float | None]:
        """Resident megabytes, now and at the kernel's high-water mark."""
        try:
            now = psutil.Process(self._process.pid).memory_info()
        except psutil.Error:
            raise self._death() from None
        if not now.rss:
            raise self._death()
        # getrusage would not do: a child's maximum starts at its parent's size.
        peak = getattr(now, "peak_wset", None)
        with suppress(OSError):
            status = Path(f"/proc/{self._process.pid}/status").read_bytes()
            if match := re.search(rb"VmHWM:\s*(\d+)", status):
                peak = 1024 * int(match[1])
        return now.rss / 1e6, peak and max(peak, now.rss) / 1e6

    def _death(self) -> Failure:
        code = self._process.wait()
        if self._expired:
            return OutOfTime("crashed", f"it had not finished after {self._limit:.0f} s")
        if code < 0:
            hint = "; out of memory?" if -code == signal.SIGKILL else ""
            return Failure(
                "crashed", f"it died of signal {-code} ({signal.strsignal(-code)}){hint}"
            )
        self._errors.seek(0)
        said = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        return Failure("crashed", f"it ended with status {code}. {said[:300]}".strip())


@contextmanager
def start_worker(job: dict[str, Any], limit: float) -> Iterator[Worker]:
    """The process is killed after `limit` seconds, or when the block ends."""
    environment = os.environ | ({"EDGESIGHT_ISA": "portable"} if job["reference"] else {})
    request = json.dumps(job | {"launched": time.time()})
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            [sys.executable, "-u", "-c", PROGRAM, request, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=environment,
        ) as process,
    ):
        worker = Worker(process, errors, limit)
        timer = threading.Timer(limit, worker.expire)
        timer.start()
        try:
            yield worker
        finally:
            timer.cancel()
            process.kill()

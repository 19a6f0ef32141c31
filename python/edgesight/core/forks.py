"""Keeps `fork` away from code that a child process could not finish."""

import logging  # noqa: F401 - its fork hook must come after ours; see below
import os
import threading

# Hold it around an import that may happen on any thread. A child would inherit the half-imported
# module, and wait for ever for a thread that it does not have.
delay_fork = threading.RLock()

# Hooks run last to first. If logging's ran before this one, a fork would wait here with logging's
# lock, which the import that it waits for needs too.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=delay_fork.acquire,
        after_in_parent=delay_fork.release,
        after_in_child=delay_fork.release,
    )

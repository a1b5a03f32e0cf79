"""Whether work can be shared with other cores."""

import os
import threading


def spare_threads() -> int:
    """None once the interpreter is exiting, as in an `atexit` function: no thread pool starts then."""
    if not threading.main_thread().is_alive():
        return 0
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, 4) - 1

"""Gloo ranks on loopback that are started once, and then run any number of functions together."""

import datetime
import importlib
import os
import pickle
import subprocess
import sys
import traceback
from pathlib import Path

ROOT = Path(__file__).parents[2]
ON_LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}


class Ranks:
    """Use it in a `with` block. The processes work in `folder`, and end with the block."""

    def __init__(self, count, folder):
        folder.mkdir(exist_ok=True)
        store = folder / f"store-{os.urandom(4).hex()}"
        self.folder = folder
        self._processes = [
            subprocess.Popen(
                [sys.executable, "-P", __file__, store, str(rank), str(count)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                cwd=folder,
                env=os.environ | ON_LOOPBACK,
            )
            for rank in range(count)
        ]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            with process:
                process.kill()

    def run(self, function, *arguments):
        """Call `function(rank, *arguments)` on every rank, and return the results."""
        for process in self._processes:
            pickle.dump((function.__module__, function.__name__, arguments), process.stdin)
            process.stdin.flush()
        results, failures = zip(*(pickle.load(process.stdout) for process in self._processes), strict=True)
        assert not any(failures), next(filter(None, failures))
        return list(results)


def serve(store, rank, count):
    import torch.distributed as dist

    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    sys.path.insert(0, str(ROOT))
    dist.init_process_group("gloo", f"file://{store}", datetime.timedelta(seconds=120), count, rank)
    while sys.stdin.buffer.peek():
        module, name, arguments = pickle.load(sys.stdin.buffer)
        try:
            reply = getattr(importlib.import_module(module), name)(rank, *arguments), None
        except BaseException:
            reply = None, f"rank {rank}: {traceback.format_exc()}"
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))

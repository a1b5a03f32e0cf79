"""`exiting.py HOW` runs jobs of two ranks that exit right after a save, and prints their exit statuses."""

import contextlib
import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist

import evalue_codec as ev

JOBS = 3
kept_groups = []


def delay_gloo(rank):
    """Let gloo's threads run only while all others wait, as may happen on a busy machine."""
    cores = sorted(os.sched_getaffinity(0))
    sys.setswitchinterval(1)
    for thread in Path("/proc/self/task").iterdir():
        with contextlib.suppress(ProcessLookupError, FileNotFoundError):  # an earlier save's thread may end
            os.sched_setaffinity(int(thread.name), {cores[rank % len(cores)]})
            if "runloop" in (thread / "comm").read_text():
                os.sched_setscheduler(int(thread.name), os.SCHED_IDLE, os.sched_param(0))


def be_a_rank(how, job, rank):
    dist.init_process_group("gloo", f"file://{Path.cwd()}/{job}.store", rank=rank, world_size=2)
    kept_groups.append(dist.group.WORLD)  # as DDP and a DeviceMesh keep it
    save = getattr(ev.distributed, how)
    save({"step": 1, "x": torch.ones(3)}, f"{job}")
    delay_gloo(rank)
    save({"step": 2, "x": torch.ones(3)}, f"{job}")
    dist.destroy_process_group()
    sys.exit()


def start(how, job, rank):
    return os.fork() or be_a_rank(how, job, rank)  # which saves importing torch again


if __name__ == "__main__":
    for job in range(JOBS):
        for process in [start(sys.argv[1], job, rank) for rank in range(2)]:
            print(os.waitstatus_to_exitcode(os.waitpid(process, 0)[1]), flush=True)

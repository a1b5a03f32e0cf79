"""Peak memory, measured in a process of its own. Linux only."""

import subprocess
import sys

_PROGRAM = """
import numpy as np, evalue_codec as ev
ev.save, ev.load
def status(field):
    return 1024 * int(open("/proc/self/status").read().split(field + ":")[1].split()[0])
{prepare}
before = status("VmRSS")
{action}
print(status("VmHWM") - before)
"""


def extra_peak(prepare: str, action: str) -> int:
    """How many bytes above its start the process grew while it ran `action`."""
    return int(
        subprocess.check_output([sys.executable, "-c", _PROGRAM.format(prepare=prepare, action=action)])
    )

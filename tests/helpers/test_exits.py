"""A worker of multiprocessing ends with its files whole, whatever it or its parent has written before."""

import subprocess
import sys

import pytest

import evalue_codec as ev

PROGRAM = """
import multiprocessing, sys, threading, time
import evalue_codec as ev

def write_log():
    global writer
    writer = ev.Writer("log.ev")
    writer.write("record")

def write_log_late():
    threading.main_thread().join()
    write_log()

def child(who):
    if who == "late thread":
        threading.Thread(target=write_log_late).start()
        return
    if who != "parent":
        write_log()
    threading.Thread(target=time.sleep, args=[0.2]).start()  # it outlasts the target, as a slow save does
    ev.save_async("state", "state.ev")

if __name__ == "__main__":
    start, who = sys.argv[1:]
    if who in ("parent", "both"):
        with ev.Writer("log.ev" if who == "parent" else "other.ev") as log:
            log.write("record")
    process = multiprocessing.get_context(start).Process(target=child, args=[who])
    process.start()
    process.join(60)
    status = process.exitcode
    process.kill()
    sys.exit(status != 0)
"""


@pytest.mark.parametrize("start", ["fork", "forkserver"])
@pytest.mark.parametrize("who", ["child", "parent", "both", "late thread"])
def test_a_worker_exits_with_its_files_whole(start, who, tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    result = subprocess.run([sys.executable, "program.py", start, who], cwd=tmp_path, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
    assert ev.load(tmp_path / "log.ev") == "record"
    if who != "late thread":
        assert ev.load(tmp_path / "state.ev") == "state"

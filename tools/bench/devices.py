"""Verifying a large file and visiting every value: in C and in Java, against Python."""

import contextlib
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import evalue_codec as ev

from .measuring import OURS, Comparison, Effort, Timer, interleave, once

ROOT = Path(__file__).parents[2]
TARGETS = {"C": 1, "Java": 0.5}


def run(effort: Effort, folder: Path) -> Iterator[Comparison]:
    random, path = np.random.default_rng(0), folder / "records.ev"
    image, ids = random.integers(0, 256, (3, 224, 224), np.uint8), random.integers(0, 50_000, 40)
    for work, count, record in (
        ("300 MB of images", 2000, {"image": image, "label": 7}),
        (
            "300,000 small records",
            300_000,
            {"text": "A tabby cat looks at the camera.", "ids": ids, "scores": [0.5] * 4},
        ),
    ):
        with ev.Writer(path, "w") as writer:
            for _ in range(effort.sized(count)):
                writer.write(record)
        for language in ["C", "Java"] if shutil.which("javac") else ["C"]:
            with _walker(language, path) as timer:
                timers = {OURS: timer, "Python": _python(path)}  # with no map, so that it verifies too
                yield Comparison(
                    f"{language}: verify and walk {work}",
                    interleave(timers, effort.rounds),
                    TARGETS[language],
                )


def _python(path: Path) -> Timer:
    def walk() -> None:
        with ev.Reader(path) as reader:
            for _ in reader:
                pass

    return lambda: once(walk)


@contextlib.contextmanager
def _walker(language: str, path: Path) -> Iterator[Timer]:
    program = f"build/{language.lower()}/walk"
    subprocess.run(["make", "--silent", program], cwd=ROOT, check=True)
    with subprocess.Popen(
        [ROOT / program, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as child:

        def timer() -> float:
            child.stdin.write(b"\n")
            return float(child.stdout.readline().split()[0])

        yield timer

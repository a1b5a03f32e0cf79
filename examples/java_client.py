"""A Java program sends a tensor and text to this process, and reads its answer. Run `make java` first."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import evalue_codec as ev


@dataclass
class Request:
    text: str
    matrix: np.ndarray


def answer(request):
    return {"text": request.text.upper(), "transposed": request.matrix.T}


with ev.ipc.serve(answer, ("127.0.0.1", 0), type=Request) as server:
    command = [Path(__file__).parents[1] / "build/java/ask", str(server.address[1])]
    printed = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
print(printed, end="")
assert "ValidationError" in printed and "GRÜSSE, 猫 😺 FLOAT32[3, 2] has 4.0 at [0, 1]" in printed

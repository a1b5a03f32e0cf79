import re
import shlex
import subprocess
import sys

import numpy as np
import pytest

import evalue_codec as ev
from tests.support.helpers import ROOT, built, run_python

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

DEVICES = ROOT / "docs/devices.md"


def blocks(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


def marks_for(code):
    marks = {
        "torch": pytest.mark.torch,
        "shared_memory=True": pytest.mark.core(reason="only the core shares memory"),
    }
    return [mark for word, mark in marks.items() if word in code]


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=marks_for(code))
        for page in PAGES
        if (code := blocks(page, "python"))
    ],
)
def test_the_examples_run(page, tmp_path):
    run_python(f"import os; os.chdir({str(tmp_path)!r})\n{blocks(page, 'python')}")
    for arguments, shown in re.findall(
        r"^\$ evalue (.*)\n((?:(?!\$).*\n)*)", blocks(page, "console"), re.MULTILINE
    ):
        command = [sys.executable, "-m", "evalue_codec", *shlex.split(arguments, comments=True)]
        result = subprocess.run(
            command, cwd=tmp_path, capture_output=True, encoding="utf-8", errors="replace"
        )
        assert result.returncode == int(arguments.partition("# exit status ")[2] or 0), arguments
        assert all(part in result.stdout + result.stderr for part in shown.strip().split("…")), result


def run_with_the_pages_inputs(command, folder):
    ev.save({"image": np.ones((1, 2, 2, 3), "f4").transpose(0, 3, 1, 2)}, folder / "inputs.ev")
    subprocess.run(command, cwd=folder, check=True)
    return ev.load(folder / "outputs.ev")


def test_the_c_example_runs(tmp_path):
    main = """
        static bool put(void *file, const void *bytes, size_t size) {
            return fwrite(bytes, 1, size, file) == size;
        }
        int main(void) {
            static uint8_t bytes[999]; float pixels[12];
            ev_sink out = ev_to_callback(put, fopen("outputs.ev", "wb"));
            size_t size = fread(bytes, 1, 999, fopen("inputs.ev", "rb"));
            return read_image(bytes, size, pixels, sizeof pixels) || write_scores(pixels, 12, &out);
        }
    """
    (tmp_path / "main.c").write_text(f"#include <stdio.h>\n{blocks(DEVICES, 'c')}{main}")
    command = ["cc", "-Wall", "-Werror", f"-I{ROOT}/c/include", "main.c", built("c/libevalue.a")]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert run_with_the_pages_inputs(["./a.out"], tmp_path)["scores"].tolist() == [1] * 12


@pytest.mark.cpp
def test_the_cpp_example_compiles(tmp_path):
    (tmp_path / "main.cpp").write_text(blocks(DEVICES, "cpp"))
    flags = run_python((ROOT / "c/executorch/wheel_flags.py").read_text()).split()[:5]
    folders = f"-I{ROOT}/c/include", f"-I{ROOT}/c/executorch"
    subprocess.run(
        ["c++", "-std=c++17", "-fsyntax-only", *folders, *flags, "main.cpp"], cwd=tmp_path, check=True
    )


@pytest.mark.java
def test_the_java_example_runs(tmp_path):
    """But for the lines on ExecuTorch's Android classes, which cannot be installed."""
    lines = [line for line in blocks(DEVICES, "java").splitlines() if "fromBlob" not in line]
    imports = "".join(
        f"import {name}.*;" for name in ("evalue.codec", "java.io", "java.net", "java.nio", "java.util")
    )
    with ev.ipc.serve(lambda request: request, ("", 0)) as server:
        start = f'File folder = new File("."); String host = "127.0.0.1"; int port = {server.address[1]};'
        body = "\n".join([start, *lines])
        (tmp_path / "Main.java").write_text(
            f"{imports} class Main {{ public static void main(String[] a) throws Exception {{ {body}\n}} }}"
        )
        found = run_with_the_pages_inputs(
            ["java", "-cp", built("java/evalue-codec.jar"), "Main.java"], tmp_path
        )
    assert found["scores"].shape == (1, 2)


def test_links_lead_somewhere():
    for page in [*PAGES, *ROOT.glob("spec/**/*.md"), *ROOT.glob("[ef]*/README.md")]:
        for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            assert not anchor or f"# {anchor.replace('-', ' ')}\n" in linked.read_text("utf-8").lower(), (
                anchor
            )

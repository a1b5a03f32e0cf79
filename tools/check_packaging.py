"""Builds dist/. Then it installs the package in each way, in a clean environment, and runs the main job.

python tools/check_packaging.py [PYTHON]: by default, with the Python that runs it.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "EVALUE_REQUIRE_CORE"}
IS_TYPED = "import importlib.resources as r; assert (r.files('evalue_codec') / 'py.typed').is_file()"


def run(*command, cwd, **variables):
    result = subprocess.run(command, cwd=cwd, env=ENVIRONMENT | variables, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{' '.join(map(str, command))}\n{result.stdout}{result.stderr}")
    return result.stdout


def check(python, description, source, engine, **variables):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "examples", Path(folder) / "examples")
        run(python, "-m", "venv", "env", cwd=folder)
        run("env/bin/pip", "install", "--no-cache-dir", source, cwd=folder, **variables)
        assert f"on the {engine} engine" in run(
            "env/bin/python", "examples/save_and_load.py", "a.ev", cwd=folder
        )
        assert "channels-last" in run("env/bin/evalue", "inspect", "a.ev", cwd=folder)
        run("env/bin/python", "-c", IS_TYPED, cwd=folder)
    print(f"{run(python, '--version', cwd=ROOT).strip()}, {description}: runs on the {engine}", flush=True)


def build(python):
    """The sdist; and from that, a wheel for any Linux whose glibc is as new as its name says."""
    shutil.rmtree(ROOT / "dist", ignore_errors=True)
    run(sys.executable, "-m", "build", "--sdist", cwd=ROOT)
    (sdist,) = ROOT.glob("dist/*.tar.gz")
    with tempfile.TemporaryDirectory() as folder:
        run(
            python,
            "-m",
            "pip",
            "wheel",
            "--no-deps",
            "--no-cache-dir",
            sdist,
            cwd=folder,
            EVALUE_REQUIRE_CORE="1",
        )
        with_patchelf = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        repair = ("auditwheel", "repair", "--strip", "--wheel-dir", ROOT / "dist", *Path(folder).iterdir())
        run(sys.executable, "-m", *repair, cwd=folder, PATH=with_patchelf)
    (wheel,) = ROOT.glob("dist/*manylinux*.whl")
    return sdist, wheel


def check_floors(python, sdist):
    """Build and run with the oldest of each build requirement that pyproject.toml allows."""
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text())["build-system"]["requires"]
    floors = [requirement.replace(">=", "==") for requirement in requirements]
    with tempfile.TemporaryDirectory() as folder:
        run(python, "-m", "venv", "env", cwd=folder)
        run("env/bin/pip", "install", *floors, cwd=folder)
        install = ("env/bin/pip", "install", "--no-build-isolation", "--no-cache-dir", sdist, *floors)
        run(*install, cwd=folder, EVALUE_REQUIRE_CORE="1")
        output = run("env/bin/python", ROOT / "examples/save_and_load.py", "a.ev", cwd=folder)
        assert "on the core engine" in output
    print(f"{', '.join(floors)}: builds, and runs on the core", flush=True)


def main(python):
    sdist, wheel = build(python)
    check(python, f"{wheel.name} with no compiler", wheel, "core", CC="false")
    check(python, "a git URL", f"git+{ROOT.as_uri()}", "core")
    check(python, "the sdist with no compiler", sdist, "schema", CC="false")
    check_floors(python, sdist)


if __name__ == "__main__":
    main(os.path.abspath(shutil.which(sys.argv[1]) or sys.argv[1]) if sys.argv[1:] else sys.executable)

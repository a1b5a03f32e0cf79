import re
import shlex
import subprocess
import sys

import pytest

from tests.helpers import ROOT, run_python

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path):
    run_python(f"import os; os.chdir({str(tmp_path)!r})\n{blocks(page, 'python')}")
    for arguments in re.findall(r"^\$ evalue (.*)", blocks(page, "console"), re.MULTILINE):
        command = [sys.executable, "-m", "evalue_codec", *shlex.split(arguments)]
        assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0, arguments


def test_links_lead_somewhere():
    for page in [*PAGES, *ROOT.glob("spec/**/*.md"), *ROOT.glob("[ef]*/README.md")]:
        for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            assert not anchor or f"# {anchor.replace('-', ' ')}\n" in linked.read_text("utf-8").lower(), (
                anchor
            )

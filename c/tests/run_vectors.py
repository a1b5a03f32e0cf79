"""run_vectors.py COMMAND...: holds the `conformance` program to the vectors, with Python alone."""

import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
_ROWS = re.findall(
    r"^\| \d+ \| (\d+ [a-z].*) \|$", (ROOT / "spec/values.md").read_text("utf-8"), re.MULTILINE
)
DTYPES = {int(code): name for row in _ROWS for code, name in map(str.split, row.split(","))}


def parsed(line):
    return json.loads(
        line, object_hook=lambda node: node | {"dtype": DTYPES[node["dtype"]]} if "dtype" in node else node
    )


def merged(dicts):
    entries = {key["string"]: [key, value] for one in dicts for key, value in one["dict"]}
    return {"dict": list(entries.values())} if entries else None


def holds(vector, found):
    if vector.get("basic") == "unchecked":
        return found.get("rewritten") == vector["hex"]
    if error := vector.get("basic") or vector.get("error"):
        return found.get("error") in [error, *vector.get("also", ())]
    is_read = all(found.get(key) == vector.get(key) for key in ("expected", "finished"))
    is_read &= merged(found.get("metadata", ())) == vector.get("metadata")
    return is_read and (found["rewritten"] == vector["hex"] or not vector["canonical"])


def checks_in_sources():
    return {
        f"c/src/{source.name}:{number}"
        for source in (ROOT / "c/src").iterdir()
        for number, line in enumerate(source.read_text().splitlines(), 1)
        if line.lstrip().startswith("REQUIRE(")
    }


def main(command):
    vectors = [
        (kind, vector)
        for kind, name in (("v", "values"), ("v", "names"), ("f", "files"))
        for vector in json.loads((ROOT / f"spec/vectors/{name}.json").read_bytes())
    ]
    lines = "".join(f"{kind}{vector['hex']}\n" for kind, vector in vectors)
    result = subprocess.run(command, input=lines.encode(), capture_output=True)
    if result.returncode:
        sys.exit(result.stderr[-4000:].decode(errors="replace"))
    answers = zip(vectors, map(parsed, result.stdout.splitlines()), strict=True)
    faults = [f"{vector['name']}: {found}" for (_, vector), found in answers if not holds(vector, found)]
    faults += [
        f"no vector fails at {place}" for place in checks_in_sources() - set(result.stderr.decode().split())
    ]
    if faults:
        sys.exit("\n".join(sorted(faults)))
    print(f"{len(vectors)} vectors pass, and each of {len(checks_in_sources())} checks fails on one")


if __name__ == "__main__":
    main(sys.argv[1:])

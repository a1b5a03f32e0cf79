import itertools
import json
from pathlib import Path

from . import files, names, sparse, values

FOLDER = Path(__file__).parents[2] / "spec" / "vectors"
SECTIONS = {
    "values.json": (
        values.building_blocks,
        values.tags,
        values.tensors,
        values.names,
        sparse.valid_tensors,
        sparse.invalid_tensors,
        values.choices,
    ),
    "names.json": (names.everyday,),
    "files.json": (files.frames, files.blobs, files.files, files.shortcuts),
    "executorch.json": (values.executorch,),
}


def generate(name):
    """One vector a line, so that a change shows as one."""
    vectors = itertools.chain.from_iterable(section() for section in SECTIONS[name])
    return "[\n" + ",\n".join(map(json.dumps, vectors)) + "\n]\n"


if __name__ == "__main__":
    for name in SECTIONS:
        (FOLDER / name).write_text(generate(name))

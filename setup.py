"""Builds the Cython core. Without a C compiler the install still works, on the schema."""

import os
import sys
from glob import glob
from pathlib import Path

import numpy
from setuptools import Extension, setup

SOURCES = glob("evalue_codec/_core/*/*.pyx") + glob("evalue_codec/_codec/typed/nodes/[!_]*.py")
HEADERS = glob("evalue_codec/**/*.px[di]", recursive=True)
# With so much inlining, full debugging information would take longer to compile than the code.
COMPILER_OPTIONS = ["-finline-limit=4000", "-fno-plt", "-g1"] if sys.platform == "linux" else []

setup(
    options={"build_ext": {"parallel": True}},
    ext_modules=[
        Extension(
            ".".join(Path(source).with_suffix("").parts),
            [source],
            include_dirs=[numpy.get_include()],
            define_macros=[
                (name, "NPY_2_0_API_VERSION") for name in ("NPY_NO_DEPRECATED_API", "NPY_TARGET_VERSION")
            ],
            extra_compile_args=COMPILER_OPTIONS,
            depends=HEADERS,
            # `optional` also hides C errors, so development and CI turn it off.
            optional=os.environ.get("EVALUE_REQUIRE_CORE") != "1",
        )
        for source in sorted(SOURCES)
        if os.name == "posix" or Path(source).parent.name != "channels"
    ],
)

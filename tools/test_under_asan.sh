#!/usr/bin/env bash
# Builds a copy of the package with AddressSanitizer in build/asan, and runs the core's tests on it.
# Any warning of the compiler's fails this build.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$PWD/.venv/bin/python

rm -rf build/asan
mkdir -p build/asan
cp -r evalue_codec tests tools fuzz spec c Makefile java setup.py pyproject.toml README.md build/asan
cp --parents js/rules.mk build/asan
cd build/asan
CC=gcc CFLAGS="-O1 -g1 -fsanitize=address -Wall -Wsign-compare -Werror" EVALUE_REQUIRE_CORE=1 \
  "$python" setup.py --quiet build_ext --inplace --force

# CPython keeps objects until it exits, so leaks are left to the tests that count references.
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONMALLOC=malloc
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)"
export LD_PRELOAD
"$python" -c "import evalue_codec._core.values.decode as core; assert '/build/asan/' in core.__file__"
"$python" -m pytest -q tests/codec tests/frames tests/schema tests/values tests/test_fuzz_corpus.py \
  tests/compatibility/test_spec.py tests/files/test_reader_and_writer.py tests/ipc/test_ring.py tests/ipc/test_shared_memory.py

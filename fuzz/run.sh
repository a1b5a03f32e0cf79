#!/usr/bin/env bash
# fuzz/run.sh [TARGET...]: builds the core with AddressSanitizer and UBSan in build/fuzz, and fuzzes it.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$PWD/.venv/bin/python
work=${FUZZ_FOLDER:-build/fuzz}
targets=("$@")
[ $# -gt 0 ] || targets=(value names typed file pack splitter recovery ring executorch text json search scans columns c_value c_file)

"$python" -m pip install --quiet atheris zstandard pillow attrs msgspec pydantic hypothesis pyarrow "Cython>=3.3" "setuptools>=77.0.1"
mkdir -p "$work"
rm -rf "${work:?}/evalue_codec"
cp -r evalue_codec setup.py pyproject.toml README.md "$work"
(
  cd "$work"
  # Cython adds 0 to a null pointer in its quick way of calling a class, which UBSan reports.
  CC=clang LDSHARED="clang -shared" EVALUE_REQUIRE_CORE=1 \
    CPPFLAGS=-DCYTHON_VECTORCALL_TPNEW=0 \
    CFLAGS="-O1 -g -w -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=undefined" \
    "$python" setup.py --quiet build_ext --inplace --force --parallel 2
)

export EVALUE_C_LIBRARY=$work/describe.so
clang -O1 -g -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=undefined -shared -fPIC \
  -Ic/include c/tests/describe.c c/src/*.c -o "$EVALUE_C_LIBRARY"

sanitizers=$("$python" -c "import atheris; print(atheris.path())")/asan_with_fuzzer.so
for target in "${targets[@]}"; do
  mkdir -p "$work/corpus/$target"
  # CPython keeps objects until it exits, so leaks are left to the tests.
  LD_PRELOAD=$sanitizers ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc PYTHONPATH=$work:. \
    "$python" -P -m fuzz "$target" "$work/corpus/$target" "fuzz/corpus/${target#c_}" \
    -max_total_time="${FUZZ_SECONDS:-600}" -max_len=2048 -timeout=20 -artifact_prefix="$work/$target-"
done

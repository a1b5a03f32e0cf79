#!/usr/bin/env bash
# Copies the project to build/without-core, leaving out all that is compiled, and runs the tests there.
# That is what an install without a C compiler has. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${TEST_PYTHON:-$PWD/.venv/bin/python}

rm -rf build/without-core
mkdir -p build/without-core
tar --create --exclude='*.so' --exclude=__pycache__ evalue_codec tests tools fuzz spec docs examples c java \
  js/rules.mk Makefile pyproject.toml ./*.md | tar --extract --directory=build/without-core
cd build/without-core

export PYTHONPATH=$PWD PYTHONWARNINGS="ignore:evalue_codec runs on its schema"
"$python" -c "import evalue_codec as ev; assert ev.ENGINE == 'schema'"
"$python" -m pytest -q -m 'not core and not torch and not huge and not java and not cpp and not browser and not js' "$@"

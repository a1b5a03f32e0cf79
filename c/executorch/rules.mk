# The runner, linked against the wheels in .venv. The Makefile at the top includes this.
.PHONY: executorch

executorch: build/executorch/runner  ## needs a C++17 compiler

build/executorch/runner: $(wildcard c/executorch/*.* c/examples/mapping.h) build/c/libevalue.a .venv/.dev
	mkdir -p $(@D)
	$(CXX) -std=c++17 -O1 $(WARNINGS) -Ic/include c/executorch/*.cpp build/c/libevalue.a $$($(BIN)/python c/executorch/wheel_flags.py) -o $@

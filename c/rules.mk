# The C library. The Makefile at the top includes this.
C_SOURCES := $(wildcard c/src/*.c)
C_FILES := $(C_SOURCES) $(wildcard c/*/*.h)
WARNINGS := -Wall -Wextra -Wshadow -Werror
C_FLAGS := -std=c99 -pedantic $(WARNINGS) -Wconversion -Wcast-qual -Wstrict-prototypes -O2 -Ic/include
SANITIZE := -g -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: c c-targets

c: build/c/rewrite build/c/test-native  ## build the C library, and test it under ASan and UBSan

# Needs Debian's gcc-arm-none-eabi, gcc-aarch64-linux-gnu, gcc-powerpc64-linux-gnu, qemu-user, g++ and cmake.
c-targets: build/c/test-aarch64 build/c/test-big-endian build/c/cortex-m4.o build/c/libevalue.a
	$(CXX) -x c++ -std=c++11 $(WARNINGS) -Ic/include c/tests/unit.c -x none build/c/libevalue.a -o build/c/unit++
	build/c/unit++
	cmake -S c -B build/c/cmake -DCMAKE_BUILD_TYPE=Release --log-level=WARNING && cmake --build build/c/cmake

build/c/libevalue.a: $(C_FILES)
	mkdir -p build/c/objects
	for source in $(C_SOURCES); do $(CC) $(C_FLAGS) -fPIC -c $$source -o build/c/objects/$$(basename $$source .c).o || exit; done
	$(AR) rcs $@ $(C_SOURCES:c/src/%.c=build/c/objects/%.o)

build/c/rewrite build/c/walk: build/c/%: c/examples/%.c build/c/libevalue.a
	$(CC) $(C_FLAGS) $^ -o $@

build/c/describe.so: c/tests/describe.c $(C_FILES)
	mkdir -p $(@D)
	$(CC) $(C_FLAGS) -shared -fPIC $< $(C_SOURCES) -o $@

build/c/test-native: COMPILE := $(CC) $(SANITIZE)
build/c/test-plain: COMPILE := $(CC)
build/c/test-aarch64: COMPILE := aarch64-linux-gnu-gcc -static -march=armv8-a+crc
build/c/test-aarch64: EMULATE := qemu-aarch64
build/c/test-big-endian: COMPILE := powerpc64-linux-gnu-gcc -static
build/c/test-big-endian: EMULATE := qemu-ppc64
build/c/test-%: $(C_FILES) $(wildcard c/tests/*.* spec/vectors/*.json)
	mkdir -p build/c/$*
	$(COMPILE) $(C_FLAGS) c/tests/unit.c $(C_SOURCES) -o build/c/$*/unit
	$(EMULATE) build/c/$*/unit
	$(COMPILE) $(C_FLAGS) -DEV_NOTE_REFUSALS c/tests/conformance.c c/tests/describe.c $(C_SOURCES) -o build/c/$*/conformance
	$(PYTHON) c/tests/run_vectors.py $(EMULATE) build/c/$*/conformance
	touch $@

# All of the library, with the compiler's helpers. It must fit 16 KiB, hold no variable, and call only mem*.
build/c/cortex-m4.o: $(C_FILES)
	mkdir -p $(@D)
	arm-none-eabi-gcc $(C_FLAGS) -Os -mcpu=cortex-m4 -mthumb -ffreestanding -nostdlib -r $(C_SOURCES) -lgcc -o $@.new
	arm-none-eabi-size $@.new | awk 'NR == 2 { print "Cortex-M4:", $$1, "bytes"; exit $$1 >= 16384 || $$2 + $$3 }'
	! arm-none-eabi-nm -u $@.new | grep -v ' mem\(cpy\|set\|cmp\)$$'
	mv $@.new $@

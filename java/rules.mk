# The Java library. The Makefile at the top includes this.
JAVA_SOURCES := $(wildcard java/src/main/java/evalue/codec/*.java)
JAVA_TESTS := $(wildcard java/src/test/java/evalue/codec/*.java)
JAVAC := javac --release 8 -encoding UTF-8 -Xlint:all,-options,-path -Werror
JAR := build/java/evalue-codec.jar
# Debian's junit4, libgoogle-gson-java and libzstd-jni-java. Only the tests need them.
TEST_JARS ?= /usr/share/java/junit4.jar:/usr/share/java/gson.jar:/usr/share/java/zstd-jni.jar

.PHONY: java

java: build/java/rewrite build/java/ask build/java/docs/index.html build/java/tested  ## build and test the Java library

$(JAR): $(JAVA_SOURCES)
	rm -rf build/java/classes && mkdir -p build/java/classes
	$(JAVAC) -d build/java/classes $^
	jar cf $@ -C build/java/classes .

build/java/examples.jar: $(wildcard java/examples/*.java) $(JAR)
	mkdir -p build/java/examples
	$(JAVAC) -cp $(JAR) -d build/java/examples $(filter %.java,$^)
	jar cf $@ -C build/java/examples .

build/java/rewrite: CLASS := Rewrite
build/java/walk: CLASS := Walk
build/java/ask: CLASS := Ask
build/java/rewrite build/java/walk build/java/ask: build/java/examples.jar
	printf '#!/bin/sh\nexec java -cp "$$(dirname "$$0")/*" $(CLASS) "$$@"\n' > $@
	chmod +x $@

build/java/docs/index.html: $(JAVA_SOURCES)
	javadoc -quiet -encoding UTF-8 -Xdoclint:all,-missing -d $(@D) $^

build/java/tested: $(JAVA_TESTS) $(JAR) $(wildcard spec/vectors/*.json)
	mkdir -p build/java/tests
	$(JAVAC) -cp $(JAR):$(TEST_JARS) -d build/java/tests $(JAVA_TESTS)
	java -Xmx64m -cp $(JAR):$(TEST_JARS):build/java/tests org.junit.runner.JUnitCore $(addprefix evalue.codec.,$(basename $(notdir $(JAVA_TESTS))))
	touch $@

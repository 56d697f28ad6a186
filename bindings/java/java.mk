# The jar, built with the JDK's own tools: those of JAVA_HOME, or else those on the PATH.
JDK := $(if $(JAVA_HOME),$(JAVA_HOME)/bin/)
JAVA_SOURCES := $(shell find bindings/java/src -name '*.java')
JAVA_LIBRARY := build/java/native/grace/linux-$(shell uname -m | sed s/x86_64/amd64/)/libgrace_java.so

.PHONY: java java-dist
java: build/java/grace.jar
java-dist: java build/java/grace-sources.jar build/java/grace-javadoc.jar build/java/grace.pom

$(JAVA_LIBRARY): FORCE
	$(CARGO_BUILD) --package grace-java
	@install -CD -m 644 $(CARGO_OUT)/libgrace_java.so $@

# Inline concatenation keeps the start-up of invokedynamic out of a stop.
build/java/grace.jar: $(JAVA_SOURCES) $(JAVA_LIBRARY) bindings/java/java.mk Cargo.toml
	@rm -rf build/java/classes
	@$(JDK)javac --release 17 -encoding UTF-8 -Xlint:all -Werror -XDstringConcat=inline \
		--module-version $(VERSION) -d build/java/classes $(JAVA_SOURCES)
	@install -D -m 644 LICENSE build/java/classes/META-INF/LICENSE
	@printf 'Implementation-Title: grace\nImplementation-Version: $(VERSION)\n' > build/java/manifest
	$(JDK)jar --create --file $@ --manifest build/java/manifest -C build/java/classes . -C build/java/native .

build/java/grace-sources.jar: $(JAVA_SOURCES)
	@mkdir -p $(@D)
	$(JDK)jar --create --file $@ -C bindings/java/src .

build/java/grace-javadoc.jar: $(JAVA_SOURCES)
	@rm -rf build/java/javadoc
	@$(JDK)javadoc -quiet -encoding UTF-8 -Xdoclint:all,-missing -Werror -d build/java/javadoc $(JAVA_SOURCES)
	$(JDK)jar --create --file $@ -C build/java/javadoc .

build/java/grace.pom: bindings/java/grace.pom.in Cargo.toml
	@mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/' $< > $@

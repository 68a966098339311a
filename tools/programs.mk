# Builds the tool, the unit tests and the fuzzers.  Each of the three has its own
# options, and so its own objects, in $(BUILD)/objects/NAME.
# The Makefile sets BUILD, SANITIZE and the tool's options.

LIBS    := -lcsv -ljansson -lcrypto -lidn2 -lpsl -lz -lm
SHARED  := $(wildcard src/core/*/*.c src/jobs/*.c src/os/*.c)
FUZZERS := $(patsubst t/fuzz/fuzz_%.c,$(BUILD)/fuzz/%,$(wildcard t/fuzz/fuzz_*.c))

tool_sources := $(shell find src/cli src/client src/runner -name '[!.]*.c' | LC_ALL=C sort) $(SHARED)
tool_compile := $(CC) $(CFLAGS) $(WARNINGS) -D_GNU_SOURCE -pthread $(CPPFLAGS)
tool_link    := $(CC) $(CFLAGS) $(WARNINGS) -pthread $(LDFLAGS)

unit_sources := $(wildcard t/unit/*.c) $(wildcard src/runner/sites/*.c) \
    src/runner/batch/sg_retry.c src/runner/loop/sg_heap.c $(SHARED)
unit_compile := $(CC) -O1 -g $(SANITIZE)
unit_link    := $(unit_compile)

fuzz_sources := $(SHARED)
fuzz_compile := clang -O1 -g $(SANITIZE) -fsanitize=fuzzer-no-link
fuzz_link    := clang -O1 -g $(SANITIZE) -fsanitize=fuzzer

# The files "compile" and "link" change with the options and with the set of sources.
define objects
$1_objects := $$($1_sources:%.c=$(BUILD)/objects/$1/%.o)

$(BUILD)/objects/$1/%.o: %.c $(BUILD)/objects/$1/compile
	@mkdir -p $$(@D)
	$$($1_compile) -Isrc -MMD -MP -c -o $$@ $$<

$(BUILD)/objects/$1/compile: FORCE
	@tools/write-if-changed $$@ $$($1_compile)

$(BUILD)/objects/$1/link: FORCE
	@tools/write-if-changed $$@ $$($1_link) $(LIBS) $$($1_sources)

-include $$($1_objects:.o=.d)
endef

$(foreach name,tool unit fuzz,$(eval $(call objects,$(name))))

-include $(wildcard $(BUILD)/objects/fuzz/t/fuzz/*.d)

.PHONY: FORCE fuzzers
.DELETE_ON_ERROR:

$(BUILD)/scrapegate: $(tool_objects) $(BUILD)/objects/tool/link
	$(tool_link) -o $@ $(tool_objects) $(LIBS) -lcurl

$(BUILD)/unit: $(unit_objects) $(BUILD)/objects/unit/link
	$(unit_link) -o $@ $(unit_objects) -lcmocka $(LIBS)

fuzzers: $(FUZZERS)

$(BUILD)/objects/fuzz/shared.a: $(fuzz_objects) $(BUILD)/objects/fuzz/link
	rm -f $@
	$(AR) rcs $@ $(fuzz_objects)

$(FUZZERS): $(BUILD)/fuzz/%: $(BUILD)/objects/fuzz/t/fuzz/fuzz_%.o $(BUILD)/objects/fuzz/shared.a
	@mkdir -p $(@D)
	$(fuzz_link) -o $@ $^ $(LIBS)

# Runs clang-tidy on each C file that has changed since it last passed, or whose
# headers or options have.  tools/lint sets BUILD.

NGINX := $(addprefix $(BUILD)/nginx/,objs $(addprefix src/, \
    core event event/modules event/quic os/unix http http/modules http/v2 http/v3 stream))

OPTIONS := -D_GNU_SOURCE -Isrc $(addprefix -isystem ,$(NGINX))

# The largest come first, so that the cores finish together.
SOURCES := $(shell ls -S $$(find src -name '[!.]*.c') t/*/*.c)
STAMPS  := $(SOURCES:%.c=$(BUILD)/tidy/%.passed)

.PHONY: all FORCE

all: $(STAMPS)

$(BUILD)/tidy/options: FORCE
	@tools/write-if-changed $@ $(OPTIONS) "$$(clang-tidy --version)"

# The stamp has the time of the start, so that an edit during the check is checked next time.
$(BUILD)/tidy/%.passed: %.c .clang-tidy $(BUILD)/tidy/options
	@mkdir -p $(@D)
	@rm -f $@
	@touch $@.new
	@$(CC) $(OPTIONS) -M -MP -MT $@ -MF $(@:.passed=.d) $<
	@clang-tidy --quiet $< -- $(OPTIONS) >$(@:.passed=.log) 2>&1 || \
	    { sed '/ warnings\? generated\.$$/d' $(@:.passed=.log); exit 1; }
	@mv $@.new $@

-include $(STAMPS:.passed=.d)

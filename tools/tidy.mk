# Runs clang-tidy on each C file that has changed since it last passed, or whose
# headers or options have.  tools/lint sets BUILD.

NGINX := $(addprefix $(BUILD)/nginx/,objs $(addprefix src/, \
    core event event/modules event/quic os/unix http http/modules http/v2 http/v3 stream))

OPTIONS := -D_GNU_SOURCE -Werror=implicit-function-declaration -Isrc \
    $(addprefix -isystem ,$(BUILD)/tidy/include $(NGINX))

OPENSSL := $(BUILD)/tidy/include/ngx_event_openssl.h

# clang-tidy drops -MD and its like, but not what is passed on to the preprocessor.
DEPENDS = -Wp,-dependency-file,$(@:.passed=.d),-MT,$@,-MP,-sys-header-deps

# The analyzer fills large hash tables, which are a twentieth faster in huge pages.
export GLIBC_TUNABLES := glibc.malloc.hugetlb=1:glibc.malloc.top_pad=67108864

# The largest come first, so that the cores finish together.
SOURCES := $(shell ls -S $$(find src -name '[!.]*.c') t/*/*.c)
STAMPS  := $(SOURCES:%.c=$(BUILD)/tidy/%.passed)

.PHONY: all FORCE

all: $(STAMPS)

$(BUILD)/tidy/options: FORCE
	@tools/write-if-changed $@ $(OPTIONS) "$$(clang-tidy --version)"

# Every check walks through every header, and more than half of what nginx's
# include is OpenSSL's.  This copy takes only its types, so a source that calls
# OpenSSL must include what it needs.
$(OPENSSL): $(BUILD)/nginx/src/event/ngx_event_openssl.h
	@mkdir -p $(@D)
	@{ echo '#include <openssl/opensslv.h>'; \
	   echo '#include <openssl/ossl_typ.h>'; \
	   echo 'typedef struct ssl_session_st SSL_SESSION;'; \
	   grep -v '^#include <openssl/' $<; } >$@

# The stamp has the time of the start, so that an edit during the check is checked next time.
$(BUILD)/tidy/%.passed: %.c .clang-tidy $(BUILD)/tidy/options $(OPENSSL)
	@mkdir -p $(@D)
	@rm -f $@
	@touch $@.new
	@clang-tidy --quiet $< -- $(OPTIONS) $(DEPENDS) >$(@:.passed=.log) 2>&1 || \
	    { sed '/ warnings\? generated\.$$/d' $(@:.passed=.log); exit 1; }
	@mv $@.new $@

# A dependency file has the full path of its source, and the tree may have moved.
/%.c: ;

-include $(STAMPS:.passed=.d)

# make            the module and the command-line tool, in build/
# make run        a gate in front of a demo scraper; PORT=, UPSTREAM=host:port
# make test       unit tests, and tests against real nginx and Redis
# make test-real  tests with a real scraper and real clients
# make lint       formatters and linters

BUILD     ?= build
NGINX_SRC ?= /usr/share/nginx/src
PYTHON    ?= /usr/bin/python3
CFLAGS    ?= -O2 -g
PORT      ?= 8080
JOBS      ?= $(shell nproc)

WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wshadow -Werror
COMPILE  := $(CC) $(CFLAGS) $(WARNINGS) -Isrc
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all

MODULE  := $(BUILD)/ngx_http_scrapegate_module.so
OBJS    := $(BUILD)/nginx/objs
HEADERS := $(wildcard src/*/*.h)
CORE    := $(wildcard src/core/*.c src/os/*.c)
UNIT    := $(wildcard t/unit/*.c)

export SCRAPEGATE_BUILD := $(abspath $(BUILD))

.PHONY: all module run test test-real lint format clean
.NOTPARALLEL:

all: need-build module $(BUILD)/scrapegate

need-%:
	@tools/packages $*

$(OBJS)/Makefile: config config.make $(wildcard $(NGINX_SRC)/src/core/nginx.h)
	tools/configure-module $(NGINX_SRC) $(BUILD) "$(CFLAGS) $(WARNINGS)"

# A running nginx has the old file mapped, so it is replaced, not overwritten.
module: $(OBJS)/Makefile
	@$(MAKE) -s -j$(JOBS) -C $(BUILD)/nginx -f objs/Makefile modules
	@install -C -m 644 $(OBJS)/$(notdir $(MODULE)) $(MODULE)

$(BUILD)/scrapegate: $(wildcard src/cli/*.c) $(CORE) $(HEADERS)
	@$(COMPILE) -o $@ $(filter %.c,$^) -ljansson -lcrypto

$(BUILD)/unit: $(UNIT) $(CORE) $(HEADERS) $(wildcard t/unit/*.h)
	@$(CC) -O1 -g $(SANITIZE) -Isrc -o $@ $(filter %.c,$^) \
	    -lcmocka -ljansson -lcrypto

run: need-run all
	@exec $(PYTHON) demo/run.py --port "$(PORT)" --upstream "$(UPSTREAM)"

test: need-test all $(BUILD)/unit
	$(BUILD)/unit
	$(PYTHON) -m pytest -n 3 t --ignore t/real

test-real: need-real all
	cd t/real && npm ci --silent --ignore-scripts --no-audit --no-fund
	$(PYTHON) -m pytest t/real

lint: need-lint all
	tools/lint $(BUILD)

format:
	clang-format -i src/*/*.[ch] t/*/*.[ch]

clean:
	rm -rf $(BUILD)

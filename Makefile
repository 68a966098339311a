# make            the two modules and the command-line tool, in build/
# make run        a gate in front of a demo scraper; PORT=, UPSTREAM=, PRESET=
# make install    the modules, the tool, conf/ and the manual; PREFIX=, DESTDIR=
# make deb        the Debian packages, in build/deb/
# make test       unit tests, and tests against real nginx and Redis
# make test-real  tests with a real scraper and real clients
# make test-console    the console in Chromium
# make test-sanitized  the suite under ASan and UBSan, at the debug log level
# make test-sanitized-short  the third of that which covers most of the C
# make test-valkey     the tests about Redis, against Valkey
# make test-redis-oldest  the same, against Redis 6.2
# make test-newer      both of the next two, with hiredis 1.x and HTTP/3
# make test-nginx-newer   the suite on Debian 13's nginx, 1.26
# make test-nginx-newest  the suite on the nginx of Debian's next release
# make test-package    the Debian package, the images and builds from source
# make test-upgrade    the released build's data, configurations and programs with today's
# make soak       floods and memory use, a million requests at a time
# make bench      CPU time, added time and memory beside plain nginx and peers; ROUNDS=, ONLY=
# make bench-instructions  the instructions for each request, against the manual's; ONLY=
# make bench-jobs the runner's memory, CPU and speed; ONLY=, OPTIONS=
# make bench-shared    how busy, even and fair queues, pools and targets are; ONLY=, OPTIONS=
# make bench-egress    the egress proxy's CPU beside nginx's own, Squid and tinyproxy; ONLY=, OPTIONS=
# make bench-history   what a history adds to Redis's work for a scrape
# make chaos      all of the next five
# make chaos-nodes     two nodes with every feature under load and faults; DURATION=, SEED=, POLICY=, ONLY=, OPTIONS=
# make chaos-plain     the same with no optional feature, in fewer rounds; SEED=, POLICY=
# make chaos-batch     a batch of 50,000 through crashes
# make chaos-jobs      customers' jobs through failovers, outages and neighbours; SEED=, ONLY=, OPTIONS=
# make chaos-shared    pools and targets on two nodes through faults; SEED=, POLICY=, ONLY=, OPTIONS=
# make fuzz       the parsers under libFuzzer; RUNS=, SEED=
# make lint       formatters and linters
# make check-all  all of the checks but the speed targets

BUILD     ?= build
NGINX_SRC ?= /usr/share/nginx/src
PYTHON    ?= /usr/bin/python3
CFLAGS    ?= -O2 -g
PORT      ?= 8080
RUNS      ?= 200000
SEED      ?= 1
DURATION  ?= 60
POLICY    ?= deny
TIMED     ?= yes
ROUNDS    ?= 15
JOBS      ?= $(shell nproc)
TESTERS   ?= 8

PREFIX    ?= /usr/local
MODULEDIR ?= $(PREFIX)/lib/nginx/modules
DATADIR   ?= $(PREFIX)/share/nginx/scrapegate
DOCDIR    ?= $(PREFIX)/share/doc/scrapegate

WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wshadow -Werror
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all

MODULE  := $(BUILD)/ngx_http_scrapegate_module.so
OBJS    := $(BUILD)/nginx/objs
MODULES := $(OBJS)/ngx_*_scrapegate_module.so
SUITE   := t --ignore t/real --ignore t/console --ignore t/soak --ignore t/package --ignore t/upgrade
PYTEST   = $(PYTHON) -m pytest -n $(TESTERS)
ASAN    := $(BUILD)/sanitized
FETCHED := $(BUILD)/fetched
NEWER   := $(abspath $(FETCHED)/newer)
NEWEST  := $(abspath $(FETCHED)/newest)
STREAM  := usr/lib/nginx/modules/ngx_stream_module.so

# Whoever brings an nginx of their own does not want Debian's installed.
NEEDS := $(if $(filter /usr/share/nginx/src,$(NGINX_SRC)),need-build,need-libraries)

export SCRAPEGATE_BUILD := $(abspath $(BUILD))

# Each of pytest's processes would compile every test anew.
unexport PYTHONDONTWRITEBYTECODE

# CFLAGS from the command line must not replace those in nginx's own Makefile.
MAKEOVERRIDES :=

# Commands run one after another, since they install packages and start servers.
# Compilers run in parallel, in these two makes.
.NOTPARALLEL:

PARALLEL      := -s -r --no-print-directory -j$(JOBS)
MAKE_MODULE   := $(PARALLEL) -C $(BUILD)/nginx -f objs/Makefile -f $(CURDIR)/tools/module.mk ADDON_DEPS=
MAKE_PROGRAMS := $(PARALLEL) -f tools/programs.mk BUILD=$(BUILD) \
    $(foreach name,CC CFLAGS CPPFLAGS LDFLAGS WARNINGS SANITIZE,$(name)='$(subst ','\'',$($(name)))')

.PHONY: all configure module $(BUILD)/scrapegate $(BUILD)/unit fuzzers
.PHONY: run test test-real test-console test-sanitized test-sanitized-short test-valkey
.PHONY: test-redis-oldest
.PHONY: install deb test-newer test-nginx-newer test-nginx-newest test-package test-upgrade
.PHONY: bench bench-instructions bench-jobs bench-shared bench-egress bench-history
.PHONY: soak chaos chaos-nodes chaos-plain chaos-batch chaos-jobs chaos-shared
.PHONY: fuzz lint format check-all clean

all: $(NEEDS) module $(BUILD)/scrapegate

need-%:
	@tools/packages $*

configure:
	@tools/configure-module $(NGINX_SRC) $(BUILD) "$(CFLAGS) $(WARNINGS)"

# A running nginx has the old file mapped, so it is replaced, not overwritten.
module: configure
	@$(MAKE) $(MAKE_MODULE) modules
	@install -C -m 644 -t $(BUILD) $(MODULES)
	@test -e $(OBJS)/ngx_stream_scrapegate_module.so || \
	    echo "$(NGINX_SRC) has no src/stream, so the egress proxy is not built."

$(BUILD)/scrapegate $(BUILD)/unit fuzzers:
	@$(MAKE) $(MAKE_PROGRAMS) $@

install: all
	install -D -m 644 -t "$(DESTDIR)$(MODULEDIR)" $(MODULES)
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/bin" $(BUILD)/scrapegate
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/man/man1" docs/scrapegate.1
	find www -type f -printf '%P\0' | xargs -0 -I {} install -D -m 644 www/{} "$(DESTDIR)$(DATADIR)/{}"
	find conf -type f -exec install -D -m 644 {} "$(DESTDIR)$(DATADIR)/{}" \;
	find README.md CHANGELOG.md LICENSE docs -type f -exec install -D -m 644 {} "$(DESTDIR)$(DOCDIR)/{}" \;
	ln -sfrT "$(DESTDIR)$(DATADIR)/conf" "$(DESTDIR)$(DOCDIR)/conf"

deb: need-deb
	tools/build-deb $(BUILD)/deb

run: need-run all
	@exec $(PYTHON) demo/run.py --port "$(PORT)" --upstream "$(UPSTREAM)" \
	    --preset "$(PRESET)"

# The tests are collected once beforehand, so that the processes find them compiled.
test: need-test all $(BUILD)/unit
	$(BUILD)/unit
	$(PYTHON) -m pytest --collect-only -qqq $(SUITE)
	$(PYTEST) $(SUITE)

test-real: need-real all
	cd t/real && npm ci --silent --ignore-scripts --omit=optional --no-audit --no-fund
	$(PYTHON) -m pytest t/real

test-console: need-console all
	$(PYTHON) -m pytest -n 3 t/console

$(ASAN)/source/objs/nginx: tools/sanitized-nginx
	tools/sanitized-nginx $(ASAN)/source

# Under the sanitizers, fewer tests at once keep two cores busy.
test-sanitized: TESTERS := 6

# nginx never frees some of its configuration, so leaks are left to "soak".
test-sanitized: need-test $(ASAN)/source/objs/nginx
	$(MAKE) all BUILD=$(ASAN) NGINX_SRC=$(ASAN)/source \
	    CFLAGS="-O1 -g1 $(SANITIZE) -DSG_ASSERT_ABORTS"
	SCRAPEGATE_BUILD=$(abspath $(ASAN)) SCRAPEGATE_DEBUG=1 \
	SCRAPEGATE_NGINX=$(abspath $(ASAN))/source/objs/nginx SCRAPEGATE_STREAM_MODULE= \
	ASAN_OPTIONS=detect_leaks=0:detect_odr_violation=0:quarantine_size_mb=32 \
	    $(PYTEST) $(SUITE) --ignore t/test_demo.py

# The whole suite under the sanitizers would take CI past twenty minutes.
test-sanitized-short: SUITE := $(patsubst %,t/test_%.py,admin backend_jobs batch_sites batches \
    broken_off cache caps credits deliveries egress egress_http egress_tickets fair_pools \
    history_faults outcomes post_action queue redis reload rules set_field slots snapshots \
    target_admin target_limits target_rules)
test-sanitized-short: test-sanitized

REDIS_TESTS := $(patsubst %,t/test_%.py,redis redis_setups script_variants credits pause queue \
    windows fair_pools target_limits history usage_late activity batches)

test-valkey: need-test all
	server=$$(tools/conda-program $(BUILD) valkey-server valkey-server) && \
	SCRAPEGATE_REDIS=$$server $(PYTEST) $(REDIS_TESTS) t/test_redis_tls.py

test-redis-oldest: need-test all
	server=$$(tools/conda-program $(BUILD) redis-server redis-server=6.2 own) && \
	SCRAPEGATE_REDIS=$$server $(PYTEST) $(REDIS_TESTS)

# Debian 12 has no aioquic, and too old a version of much that it needs.
$(NEWER)/$(STREAM):
	tools/debian-fetch binary trixie $(NEWER) nginx nginx-dev libnginx-mod-stream libhiredis-dev \
	    $(addprefix python3-,aioquic cryptography openssl service-identity typing-extensions)

$(NEWEST)/$(STREAM):
	tools/debian-fetch program forky $(NEWEST) /usr/sbin/nginx nginx nginx-dev libnginx-mod-stream \
	    libc6 libssl3t64 libpcre2-8-0 libzstd1 zlib1g

$(FETCHED)/source:
	tools/debian-fetch source trixie $@ nginx

$(FETCHED)/root-%:
	tools/debian-fetch root $* $@

test-newer: test-nginx-newer test-nginx-newest

# Only hiredis 1.x has hiredisSetAllocators, so the system's was not taken instead.
test-nginx-newer test-nginx-newest: test-nginx-%: need-newer $(NEWER)/$(STREAM) \
    $(abspath $(FETCHED))/%/$(STREAM)
	$(MAKE) all BUILD=$(BUILD)/$* NGINX_SRC=$(FETCHED)/$*/usr/share/nginx/src \
	    CFLAGS="$(CFLAGS) -I$(NEWER)/usr/include -L$(NEWER)/usr/lib/$$($(CC) -print-multiarch)"
	nm $(BUILD)/$*/$(notdir $(MODULE)) | grep -w hiredisSetAllocators
	$(FETCHED)/$*/usr/sbin/nginx -v
	SCRAPEGATE_BUILD=$(abspath $(BUILD)/$*) SCRAPEGATE_NGINX=$(abspath $(FETCHED)/$*)/usr/sbin/nginx \
	SCRAPEGATE_STREAM_MODULE=$(abspath $(FETCHED)/$*)/$(STREAM) \
	SCRAPEGATE_HTTP3=1 PYTHONPATH=$(NEWER)/usr/lib/python3/dist-packages \
	    $(PYTEST) $(SUITE) --ignore t/test_demo.py

test-package: need-package deb $(addprefix $(FETCHED)/,source root-bookworm root-trixie)
	compose=$$(tools/conda-program $(BUILD) docker-compose docker-compose) && \
	SCRAPEGATE_COMPOSE=$$compose $(PYTHON) -m pytest -n 2 --dist loadfile t/package

test-upgrade: need-upgrade all
	tools/build-release $(NGINX_SRC) $(BUILD)/release
	$(PYTEST) t/upgrade

soak: need-soak all
	$(PYTHON) -m pytest -s t/soak

bench: need-bench all
	PYTHONPATH=t $(PYTHON) t/bench/run.py --rounds $(ROUNDS) --only "$(ONLY)"

bench-instructions: need-bench all
	PYTHONPATH=t $(PYTHON) t/bench/instructions.py --only "$(ONLY)"

# The released build gets today's compiler options, so that their speeds compare.
bench-jobs: need-bench need-upgrade all
	tools/build-release $(NGINX_SRC) $(BUILD)/release-optimized "$(CFLAGS)"
	PYTHONPATH=t $(PYTHON) t/bench/jobs.py --only "$(ONLY)" $(OPTIONS)

bench-history: need-bench all
	PYTHONPATH=t $(PYTHON) t/bench/history.py

bench-shared: need-test all
	PYTHONPATH=t $(PYTHON) t/bench/shared.py --only "$(ONLY)" $(OPTIONS)

bench-egress: need-bench-egress all
	PYTHONPATH=t $(PYTHON) t/bench/egress.py --only "$(ONLY)" $(OPTIONS)

chaos: chaos-nodes chaos-plain chaos-batch chaos-jobs chaos-shared

chaos-shared: need-test all
	PYTHONPATH=t $(PYTHON) t/chaos/shared.py \
	    --seed $(SEED) --policy $(POLICY) --only "$(ONLY)" $(OPTIONS)

chaos-jobs: need-test all
	$(if $(filter --released,$(OPTIONS)),tools/build-release $(NGINX_SRC) $(BUILD)/release)
	PYTHONPATH=t $(PYTHON) t/chaos/jobs.py --seed $(SEED) --only "$(ONLY)" $(OPTIONS)

chaos-batch: need-test all
	PYTHONPATH=t $(PYTHON) t/chaos/batch.py --timed $(TIMED)

chaos-nodes: need-test all
	PYTHONPATH=t $(PYTHON) t/chaos/run.py \
	    --seconds $(DURATION) --seed $(SEED) --policy $(POLICY) --only "$(ONLY)" $(OPTIONS)

chaos-plain: need-test all
	PYTHONPATH=t $(PYTHON) t/chaos/run.py --plain --seed $(SEED) --policy $(POLICY)

fuzz: need-fuzz fuzzers
	tools/fuzz $(BUILD) $(RUNS) $(SEED)

# clang-tidy needs the generated headers, but no objects.
lint: need-lint configure
	@$(MAKE) $(MAKE_MODULE) objs/sg_scripts.h
	tools/lint $(BUILD) $(JOBS)

format:
	clang-format -i $$(find src -name '[!.]*.[ch]') t/*/*.[ch]

# The suites come first, since they find the most.  The share of busy slots is a
# speed target, which `make chaos` judges, so chaos-batch is not timed here.
check-all:
	@tools/run-targets lint test test-newer test-sanitized test-upgrade test-valkey test-redis-oldest \
	    test-console test-real fuzz bench-instructions \
	    "chaos-nodes DURATION=70 POLICY=deny" "chaos-nodes DURATION=70 POLICY=local SEED=2" \
	    chaos-plain "chaos-batch TIMED=no" chaos-jobs \
	    chaos-shared "chaos-shared POLICY=local SEED=2" "chaos-shared OPTIONS=--no-targets" \
	    "chaos-shared OPTIONS=--mistakes" test-package soak

clean:
	rm -rf $(BUILD)

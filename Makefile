# make          builds paddock, ctl and paddock-shim into build/bin
# make demo     runs a cluster on loopback and shows what it does
# make install  into PREFIX; there are also `make uninstall`, `make deb` and `make dist`
# make test     unit, simulation and cluster tests, under ASan and UBSan
# make test-slow  the other cluster tests: those that take long, or need other releases or large programs
# make test-libraft  the simulator and real managers on libraft 0.22.1, alone and beside 0.15.0
# make test-ui  the web view in headless Chromium
# make test-vm  the tests that need real NUMA, SMT and core scheduling, in the guests of `make lab`
# make lint     formatting, static analysis and the include direction
# make bench    the figures of docs/performance.md
# make format   rewrites the C sources as `make lint` wants them
# make reference  rewrites docs/reference.md from the command tables

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:

BUILD ?= build
PYTHON ?= /usr/bin/python3
PKG_CONFIG ?= pkg-config
JOBS := $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
# Where the tests and benchmarks build other releases, to run beside this one.
export PADDOCK_RELEASES ?= $(abspath $(BUILD))/releases
PROVIDE := tools/make/provide.sh

CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
# Callbacks have parameters that they do not use, and tables leave trailing members zero.
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wno-unused-parameter -Wno-missing-field-initializers $(if $(CI),-Werror)
# ARRAY() types are all handled as one.
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -I. -fno-strict-aliasing
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZED := BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g' SANITIZE='$(SANITIZERS)'
# `make test-libraft` runs the test that is left out here.
CLUSTER_TESTS = PADDOCK_BIN=$(BUILD)/sanitized/bin $(PYTHON) -m pytest -q -n 3 $(PYTEST_FLAGS) tests/cluster \
	--ignore tests/cluster/test_mixed_libraft.py
# msgpack-c 6 renamed its library. It is linked statically, so that one package suits systems with either name.
MSGPACK = $(shell $(PKG_CONFIG) --exists msgpack-c && echo msgpack-c || echo msgpackc)
LIBS = -Wl,--as-needed -l:libraft.a -llmdb -luv -lssl -lcrypto -l:lib$(MSGPACK).a -ljansson -lyaml -lhwloc -lxxhash -lsmartcols -lmnl -lldns -lm

sources = $(sort $(shell find $(1) -name '*.c'))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
SHIM_SOURCES := $(call sources,agent/shim)
LIBRARY_SOURCES := $(filter-out %/main.c store/raft/libraft_0_% agent/shim/start.c agent/shim/output.c,$(call sources,proto store manager agent tools/fleet))
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/*/test_*.c))
support = $(call objects,$(filter-out $(wildcard tests/*/test_*.c),$(call sources,$(1))))
C_SOURCES := $(call sources,proto store manager agent tools tests)
C_FILES := $(C_SOURCES) $(shell find proto store manager agent tools tests -name '*.h')
PROGRAMS := $(addprefix $(BUILD)/bin/,paddock ctl paddock-shim)
LIBRARY := $(BUILD)/libpaddock.a

.PHONY: all programs test-programs run-test-programs demo test test-slow bench lint tidy format clean check-libraries

all:
	@$(MAKE) $(JOBS) programs

programs: $(PROGRAMS)
	@:

test-programs: $(TEST_PROGRAMS)
	@:

check-libraries:
	@PKG_CONFIG='$(PKG_CONFIG)' tools/make/check-libraries.sh
	@tools/make/check-glibc.sh $(CC) $(CPPFLAGS)

$(BUILD)/obj/%.o: %.c Makefile | check-libraries
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZE) -MMD -MP -c $< -o $@

$(LIBRARY): $(call objects,$(LIBRARY_SOURCES))
	@rm -f $@
	@$(AR) qcs $@ $^

define link
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) $^ $(LIBS) -o $@
endef

$(BUILD)/bin/paddock: $(call objects,$(call sources,tools/paddock)) $(LIBRARY)
	$(link)

$(BUILD)/bin/ctl: $(call objects,$(call sources,tools/ctl)) $(LIBRARY)
	$(link)

# There is one shim a task: static, it starts faster and has a third of the private memory.
$(BUILD)/bin/paddock-shim: private LIBS = $(if $(SANITIZE),,-static)
$(BUILD)/bin/paddock-shim: $(call objects,$(SHIM_SOURCES))
	$(link)

$(BUILD)/bench/%: $(BUILD)/obj/tools/bench/%.o $(LIBRARY)
	$(link)

$(addprefix $(BUILD)/bench/,scheduler packing leader): $(BUILD)/bench/%: $(call objects,tools/bench/%.c tools/bench/model_cluster.c) $(LIBRARY)
	$(link)

$(BUILD)/tests/%: private LIBS += -lcmocka
$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(call support,tests/unit) $(LIBRARY)
	$(link)

$(BUILD)/tests/sim/%: $(BUILD)/obj/tests/sim/%.o $(call support,tests/unit tests/sim) $(LIBRARY)
	$(link)

# The list of every schema, so that the round-trip test cannot miss a new one.
$(BUILD)/obj/tests/unit/test_schema.o: private CPPFLAGS += -I$(BUILD)
$(BUILD)/obj/tests/unit/test_schema.o: $(BUILD)/all_schemas.inc
$(BUILD)/all_schemas.inc: $(LIBRARY_SOURCES)
	@mkdir -p $(@D)
	@sed -n 's/^const struct schema \([a-z_]*\) =.*/EACH_SCHEMA(\1)/p' $^ >$@

demo:
	@$(PROVIDE) build demo
	@$(MAKE) all
	@tools/demo.sh $(BUILD)/bin

# Each program is a target, so that they run side by side.
run-test-programs: $(TEST_PROGRAMS:%=%.run)
	@:

$(BUILD)/tests/%.run: $(BUILD)/tests/%
	@$<

test:
	@$(PROVIDE) build demo test faults containers
	@$(MAKE) $(JOBS) $(SANITIZED) --output-sync programs run-test-programs
	$(CLUSTER_TESTS) -m 'not slow'

test-slow:
	@$(PROVIDE) build demo test faults containers resolvers clients
	@$(MAKE) $(JOBS) $(SANITIZED) programs
	@$(MAKE) all
	$(PYTHON) -m tools.rig.releases
	$(CLUSTER_TESTS) -m slow

bench:
	@$(PROVIDE) build demo test faults containers browser bench
	@$(MAKE) $(JOBS) programs $(addprefix $(BUILD)/bench/,allocator scheduler packing leader writes traffic waker)
	$(BUILD)/bench/allocator
	$(BUILD)/bench/scheduler
	$(BUILD)/bench/packing
	$(BUILD)/bench/leader
	set -e; for part in latency figures throughput gangs scale growth networks docker_api web_view regression; do \
		PADDOCK_BIN=$(BUILD)/bin $(PYTHON) -m tools.bench.$$part; done

lint:
	@$(PROVIDE) build test lint
	@tools/make/clang-format.sh $(BUILD) --dry-run --Werror $(C_FILES)
	tools/make/check-includes.sh
	shellcheck .ci/run $(shell find tools -name '*.sh')
	$(PYTHON) -m flake8 tools tests
	$(PYTHON) -m mypy --strict --explicit-package-bases tools
	@$(MAKE) lint-ui
	@$(MAKE) $(JOBS) tidy

tidy: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(C_SOURCES))

$(BUILD)/tidy/%.ok: %.c $(filter %.h,$(C_FILES)) .clang-tidy | $(BUILD)/all_schemas.inc
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(LANGUAGE) -I$(BUILD) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

format:
	@tools/make/clang-format.sh $(BUILD) -i $(C_FILES)

clean:
	rm -rf $(BUILD)

include $(wildcard tools/make/*.mk)
-include $(patsubst %.o,%.d,$(call objects,$(C_SOURCES)))

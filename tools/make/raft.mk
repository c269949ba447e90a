# Chooses the code for the libraft that pkg-config finds. LIBRAFT_ROOT=DIR takes it from an unpacked libraft-dev instead.
# make test-libraft  the simulator on libraft 0.22.1, then it and real managers on a mix with 0.15.0; it needs Debian 12

# The folder with libraft.a in the package that is unpacked at $(1).
libraft_folder = $(patsubst %/libraft.a,%,$(firstword $(wildcard $(1)/usr/lib/*/libraft.a)))

ifdef LIBRAFT_ROOT
LIBRAFT_PACKAGE := $(call libraft_folder,$(LIBRAFT_ROOT))/pkgconfig/raft.pc
LANGUAGE += -isystem $(LIBRAFT_ROOT)/usr/include
LIBS := -L$(call libraft_folder,$(LIBRAFT_ROOT)) $(LIBS)
else
LIBRAFT_PACKAGE := raft
endif
LIBRAFT_VERSION := $(shell $(PKG_CONFIG) --modversion $(LIBRAFT_PACKAGE) 2>/dev/null)
LIBRAFT_SOURCE := store/raft/libraft_$(if $(filter 0.22.%,$(LIBRAFT_VERSION)),0_22,0_15).c
LIBRAFT_USERS := $(filter store/raft/%,$(LIBRARY_SOURCES)) $(LIBRAFT_SOURCE)

.PHONY: check-libraft test-libraft cowsql-programs

check-libraries: check-libraft
check-libraft:
	@tools/make/check-libraft.sh '$(LIBRAFT_VERSION)'

$(LIBRARY): $(call objects,$(LIBRAFT_SOURCE))
# The version that was checked is the one that is reported. The numbers in raft.h are kept by hand.
$(BUILD)/obj/store/raft/libraft_0_22.o $(BUILD)/tidy/store/raft/libraft_0_22.ok: \
	private LANGUAGE += -DLIBRAFT_VERSION='"$(LIBRAFT_VERSION)"'

# This file changes when libraft does. `struct raft` then has another layout, and make does not track system headers.
$(call objects,$(LIBRAFT_USERS) tests/fuzz/fuzz_raft_message.c tests/sim/test_guards.c tests/sim/test_log_bounds.c): $(BUILD)/libraft-version
$(BUILD)/libraft-version: check-libraries
	@mkdir -p $(@D)
	@version='$(LIBRAFT_VERSION) $(LIBRAFT_ROOT)'; echo "$$version" | cmp -s - $@ || echo "$$version" >$@

# clang-tidy cannot read the other version's file without that version's header.
$(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter-out $(LIBRAFT_SOURCE),$(wildcard store/raft/libraft_0_*.c))):
	@:

# What follows builds store/raft a second time, for the cowsql fork, and shares every other object with the usual build.
COWSQL_ROOT ?= $(BUILD)/libraft-0.22.1
COWSQL_BUILD := $(BUILD)/cowsql
COWSQL_OBJECTS := $(patsubst %.c,$(COWSQL_BUILD)/%.o,$(filter store/raft/%,$(LIBRARY_SOURCES)) store/raft/libraft_0_22.c)
LIBRAFT_TESTS := test_guards test_log_bounds test_simulation mixed_simulation

$(COWSQL_ROOT)/usr/include/raft.h:
	@tools/make/unpack.sh bookworm-backports "$$(dpkg --print-architecture)" $(COWSQL_ROOT) libraft-dev

$(COWSQL_BUILD)/store/raft/libraft_0_22.o: private LANGUAGE += -DLIBRAFT_VERSION='"0.22.1"'
$(COWSQL_BUILD)/%.o: %.c Makefile $(COWSQL_ROOT)/usr/include/raft.h | check-libraries
	@mkdir -p $(@D)
	@echo "CC $< for cowsql"
	@$(CC) -isystem $(COWSQL_ROOT)/usr/include $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZE) -MMD -MP -c $< -o $@

# Each of these is all of store/raft with its libraft, as one object. The linker then takes neither from an archive.
$(COWSQL_BUILD)/cowsql.o: $(COWSQL_OBJECTS)
	@$(CC) -r -nostdlib $^ $(call libraft_folder,$(COWSQL_ROOT))/libraft.a -o $@
$(COWSQL_BUILD)/canonical.o: $(call objects,$(LIBRAFT_USERS))
	@mkdir -p $(@D)
	@$(CC) -r -nostdlib $^ $(filter -L%,$(LIBS)) -l:libraft.a -o $@

# With a prefix on every symbol that it defines, the two fit in one program.
$(COWSQL_BUILD)/prefixed-%.o: $(COWSQL_BUILD)/%.o
	@nm --extern-only --defined-only $< | awk '{ print $$3, "$*_" $$3 }' >$@.names
	@objcopy --redefine-syms=$@.names $< $@

$(COWSQL_BUILD)/test_%: private LIBS += -lcmocka
$(COWSQL_BUILD)/test_%: $(BUILD)/obj/tests/sim/test_%.o $(call support,tests/unit tests/sim) $(COWSQL_BUILD)/cowsql.o $(LIBRARY)
	$(link)
$(COWSQL_BUILD)/mixed_simulation: private LIBS += -lcmocka
$(COWSQL_BUILD)/mixed_simulation: $(call objects,tests/sim/test_simulation.c tests/mixed_libraft/consensus.c) \
		$(call support,tests/unit tests/sim) $(COWSQL_BUILD)/prefixed-canonical.o $(COWSQL_BUILD)/prefixed-cowsql.o $(LIBRARY)
	$(link)

$(COWSQL_BUILD)/paddock: $(call objects,$(call sources,tools/paddock)) $(COWSQL_BUILD)/cowsql.o $(LIBRARY)
	$(link)

cowsql-programs: $(addprefix $(COWSQL_BUILD)/,$(LIBRAFT_TESTS) paddock)
	@:

test-libraft:
	@$(PROVIDE) build test
	@[ "$$($(PKG_CONFIG) --modversion $(LIBRAFT_PACKAGE))" = 0.15.0 ] || { echo "This compares libraft 0.15.0 with 0.22.1, \
	so run it on Debian 12; \`make test\` runs the simulator on this machine's libraft." >&2; exit 1; }
	@$(MAKE) $(JOBS) $(SANITIZED) COWSQL_ROOT=$(COWSQL_ROOT) programs cowsql-programs
	@set -e; for program in $(LIBRAFT_TESTS); do $(BUILD)/sanitized/cowsql/$$program; done
	PADDOCK_BIN=$(BUILD)/sanitized/bin PADDOCK_COWSQL_BIN=$(BUILD)/sanitized/cowsql \
		$(PYTHON) -m pytest -q tests/cluster/test_mixed_libraft.py

-include $(COWSQL_OBJECTS:.o=.d)

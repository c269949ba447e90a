# make dist           portable archives and their SHA256SUMS, into build/; DIST_ARCHITECTURES=arm64 makes only that one
# make test-dist      the tests of those archives
# make test-debian13  the archive, the package, the demo and the tests in a root of Debian 13; STEPS='demo' picks some

DIST_ARCHITECTURES ?= amd64 arm64
DIST_DIR ?= $(BUILD)
DIST_CFLAGS ?= -O2 -D_FORTIFY_SOURCE=2 -fstack-protector-strong
DEBIAN13_ROOT ?= $(BUILD)/debian13

TRIPLET_amd64 := x86_64-linux-gnu
TRIPLET_arm64 := aarch64-linux-gnu
HOST_ARCHITECTURE = $(patsubst x86_64,amd64,$(patsubst aarch64,arm64,$(shell uname -m)))
# This machine's own programs are always built, since the man pages and completions come from running them.
BUILT_ARCHITECTURES = $(sort $(HOST_ARCHITECTURE) $(DIST_ARCHITECTURES))

# The archives are built against Debian 12's packages, unpacked, so they have Canonical's libraft wherever they are made.
SYSROOT_PACKAGES := libc6 libc6-dev linux-libc-dev uthash-dev libraft-dev liblmdb-dev libuv1-dev libmsgpack-dev \
	libjansson-dev libyaml-dev libhwloc-dev libxxhash-dev libldns-dev libssl3 libssl-dev libudev1 libudev-dev \
	libmnl0 libmnl-dev libsmartcols1 libsmartcols-dev libmicrohttpd-dev libarchive-dev libcap2
# Only what every distribution has stays shared. tools/packaging/NOTICE.portable names the rest.
PORTABLE_LIBS := -Wl,--as-needed,-Bstatic -lraft -llmdb -luv_a -lmsgpackc -ljansson -lyaml -lhwloc -lxxhash -lldns \
	-Wl,-Bdynamic -lssl -lcrypto -lsmartcols -lmnl -ludev -lm

.PHONY: dist test-dist test-debian13

dist:
	$(if $(filter-out amd64 arm64,$(BUILT_ARCHITECTURES)),$(error Archives are made on and for amd64 and arm64 only))
	@$(PROVIDE) install dist $(BUILT_ARCHITECTURES)
	@set -e; for architecture in $(BUILT_ARCHITECTURES); do $(MAKE) portable-$$architecture; done
	@PYTHON='$(PYTHON)' MANUAL_FROM=$(BUILD)/dist/$(HOST_ARCHITECTURE)/bin \
		tools/packaging/archives.sh $(BUILD)/dist '$(DIST_DIR)' $(DIST_ARCHITECTURES)

# The compiler sees no header but its own and the sysroot's. A char is signed on arm64 too, as it is in the tests.
portable-%: sysroot = $(abspath $(BUILD))/dist/$*/sysroot
portable-%: libraries = $(sysroot)/usr/lib/$(TRIPLET_$*)
portable-%:
	@tools/make/unpack.sh bookworm $* $(sysroot) $(SYSROOT_PACKAGES)
	@PKG_CONFIG_PATH= PKG_CONFIG_LIBDIR=$(libraries)/pkgconfig PKG_CONFIG_SYSROOT_DIR=$(sysroot) \
		PKG_CONFIG_MAXIMUM_TRAVERSE_DEPTH=1 $(MAKE) $(JOBS) programs BUILD=$(BUILD)/dist/$* PORTABLE=$(sysroot) LIBRAFT_ROOT= \
		CC=$(TRIPLET_$*)-gcc AR=$(TRIPLET_$*)-ar CFLAGS='$(DIST_CFLAGS) -fsigned-char' \
		CPPFLAGS='-nostdinc -iwithprefix include -idirafter $(sysroot)/usr/include/$(TRIPLET_$*) -idirafter $(sysroot)/usr/include' \
		LDFLAGS='-s --sysroot=$(sysroot) -B$(libraries) -L$(libraries) -Wl,-z,relro,-z,now,-rpath-link,$(libraries):$(sysroot)/lib/$(TRIPLET_$*)'

ifdef PORTABLE
LIBS = $(PORTABLE_LIBS)
$(BUILD)/bin/paddock $(BUILD)/bin/ctl: $(call objects,tools/packaging/portable.c)
$(call objects,$(C_SOURCES)): $(PORTABLE)/request tools/make/dist.mk
endif

test-dist: dist
	@$(PROVIDE) demo test
	PADDOCK_DIST='$(DIST_DIR)' PADDOCK_UNPACKED=$(BUILD)/dist $(PYTHON) -m pytest -q $(PYTEST_FLAGS) tests/dist

test-debian13:
	@$(PROVIDE) root
	@tools/make/debian13.sh '$(DEBIAN13_ROOT)' $(STEPS)

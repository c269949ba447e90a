# make fuzz     runs each libFuzzer target of tests/fuzz for FUZZ_SECONDS; FUZZ='frame stack' picks some

FUZZ ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 300
FUZZ_BUILD := $(BUILD)/fuzz
# clang 14 takes a variable that is there for its cleanup attribute to be unused.
FUZZ_CFLAGS := -O1 -g -Wno-unused-variable

.PHONY: fuzz fuzzers

# A target's corpus grows from run to run. An input that fails is saved beside it, and the target replays it.
fuzz:
	@$(PROVIDE) build test fuzz
	@$(MAKE) $(JOBS) CC=clang BUILD=$(FUZZ_BUILD) CFLAGS='$(FUZZ_CFLAGS)' SANITIZE='$(SANITIZERS) -fsanitize=fuzzer-no-link' fuzzers
	@set -e; for target in $(FUZZ); do \
		corpus=$(FUZZ_BUILD)/corpus/$$target; mkdir -p $$corpus; echo "Fuzzing $$target"; \
		FUZZ_CORPUS=$$corpus $(FUZZ_BUILD)/fuzz_$$target $$corpus -max_total_time=$(FUZZ_SECONDS) -max_len=16384 \
			-timeout=10 -malloc_limit_mb=256 -artifact_prefix=$$corpus- 2>$$corpus.log || \
			{ tail -n 60 $$corpus.log; exit 1; }; \
		tail -n 2 $$corpus.log; done

fuzzers: $(FUZZ:%=$(BUILD)/fuzz_%)
	@:

$(BUILD)/fuzz_%: private LIBS += -fsanitize=fuzzer -lcmocka
$(BUILD)/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(call objects,tests/fuzz/fuzz.c tests/fuzz/examples.c \
		tests/unit/world.c tests/unit/sample.c tests/sim/model_disk.c) $(LIBRARY)
	$(link)

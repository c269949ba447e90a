# make test-ui  the web view's tests, in headless Chromium
# make lint-ui  checks the types and the style of its scripts; `make lint` includes it

UI_PAGE := tools/ctl/ui/page
UI_FILES := $(sort $(shell find $(UI_PAGE) -name '*.js' -o -name '*.css' -o -name '*.html' -o -name '*.svg'))

.PHONY: test-ui lint-ui

# It depends on the folders too, so that a file that is deleted leaves ctl.
$(BUILD)/ui_assets.c: $(UI_FILES) $(sort $(dir $(UI_FILES))) tools/make/embed.sh
	@mkdir -p $(@D)
	@tools/make/embed.sh $(UI_PAGE) $(UI_FILES) >$@

$(BUILD)/ui_assets.o: $(BUILD)/ui_assets.c tools/ctl/ui/assets.h
	@echo "CC $<"
	@$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(BUILD)/bin/ctl: $(BUILD)/ui_assets.o

test-ui:
	@$(PROVIDE) build demo test browser
	@$(MAKE) $(JOBS) $(SANITIZED) programs
	PADDOCK_BIN=$(BUILD)/sanitized/bin $(PYTHON) -m pytest -q $(PYTEST_FLAGS) tests/ui

# Only Debian's own build of Node looks for Debian's modules by itself.
lint-ui:
	@$(PROVIDE) scripts
	tsc --project $(UI_PAGE)
	NODE_PATH=/usr/share/nodejs eslint --format unix $(UI_PAGE)

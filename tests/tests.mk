# Tests and linters. Each tests/unit/test_NAME.c is one cmocka program.

UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
SUPPORT_SOURCES := $(filter-out $(UNIT_SOURCES),$(call sources_in,tests/unit))
UNIT_PROGRAMS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(UNIT_SOURCES))

.PHONY: test test-unit test-sanitized test-e2e format

# All of user/ but main, and the tests' own support code.
$(BUILD)/libtesting.a: $(call objects_of,$(SUPPORT_SOURCES) $(filter-out %/main.c,$(USER_SOURCES)))
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/libtesting.a $(BUILD)/libpgoscope.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ -lcmocka -lbpf $(LIBRARY_LIBS) $(LDLIBS)

test: test-unit test-sanitized test-e2e

test-unit: $(UNIT_PROGRAMS)
	@for program in $^; do echo "== $$program"; $$program || exit; done

test-sanitized:
	$(MAKE) BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g' \
		SANITIZE='-fsanitize=address,undefined -fno-sanitize-recover=all' test-unit

test-e2e: all
	$(PYTHON) -m pytest -q -rs -p no:cacheprovider tests/e2e

format:
	git ls-files -co --exclude-standard '*.c' '*.h' | grep -v ^fixtures/ | xargs clang-format-19 -i

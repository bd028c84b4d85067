# Linters. The compiler's warnings come from a real build, and clang's from clang-tidy.

LINT_BUILD ?= $(BUILD)/lint
CLANG_FORMAT ?= clang-format-19
CLANG_TIDY ?= clang-tidy-19

# Workloads and other fixtures keep their layout, since profiles refer to their lines.
FORMATTED = $(shell find $(wildcard bpf convert user tests fixtures/demo docs) \
	-name workloads -prune -o \( -name '*.[ch]' -o -name '*.cpp' \) -print)
SCRIPTS = $(shell grep -rlIE '^.!.*[/ ](ba)?sh$$' --exclude='*.md' --exclude='*.py' \
	$(wildcard .ci user tests fixtures docs))
TYPED_PYTHON = $(shell find $(wildcard .ci bpf convert user fixtures docs) -name '*.py')
# One workload needs a header that only the benchmark fetches.
HOST_SOURCES := $(LIBRARY_SOURCES) $(USER_SOURCES) $(DESCRIBE_SOURCES) $(HOOK_SOURCE) \
	$(filter-out %/workloads/script.c,$(call sources_in,tests))
LINTERS := lint-format lint-layers lint-shell lint-python lint-c

.PHONY: format lint $(LINTERS)

format:
	@$(CLANG_FORMAT) -i $(FORMATTED)

lint:
	@.ci/install lint
	@$(MAKE) $(IN_PARALLEL) -k -O BUILD=$(LINT_BUILD) WERROR=-Werror $(LINTERS)
	@echo 'The linters found nothing'

lint-format:
	$(CLANG_FORMAT) --dry-run -Werror $(FORMATTED)

lint-layers:
	.ci/check-layers $(filter bpf/% convert/% user/%,$(FORMATTED))

lint-shell:
	shellcheck $(SCRIPTS)

lint-python:
	$(PYTHON) -m flake8
	$(foreach file,$(TYPED_PYTHON),$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy $(file) &&) :

lint-c: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(BPF_SOURCES) $(HOST_SOURCES))

# Even with --quiet, clang-tidy counts the warnings that it hid in system headers.
define tidy
	@mkdir -p $(@D)
	$(CLANG_TIDY) --quiet $< -- $(1) >$@ 2>&1 || { cat $@; false; }
endef

# A file's object is newer whenever one of its headers is.
$(BUILD)/tidy/bpf/programs/%.ok: bpf/programs/%.c $(BUILD)/gen/%.o .clang-tidy
	$(call tidy,$(BPF_FLAGS) -Wall -Wextra)

$(BUILD)/tidy/%.ok: %.c $(BUILD)/obj/%.o .clang-tidy
	$(call tidy,$(LANGUAGE) $(filter-out -Werror,$(WARNINGS)) $(CPPFLAGS))

# `make` builds build/pgoscope and installs nothing. The pages that docs/README.md lists
# have the other targets.

BUILD ?= build
CFLAGS ?= -O2 -g
PYTHON ?= /usr/bin/python3
JOBS ?= $(shell nproc)
first_found = $(firstword $(shell for p in $(1); do command -v $$p || :; done) $(lastword $(1)))
BPF_CLANG ?= $(call first_found,clang-19 clang-20 clang-18 clang)
BPFTOOL ?= $(call first_found,/usr/lib/linux-tools/*/bpftool /usr/sbin/bpftool bpftool)

# For another architecture, give its compiler as CC, and the tree of its libraries as SYSROOT.
# clang names a vendor, and the folders of headers do not.
MACHINE := $(subst -unknown-,-,$(subst -pc-,-,$(shell $(CC) -dumpmachine 2>/dev/null)))
OTHER_ARCH := $(if $(filter aarch64%,$(MACHINE)),x86_64,arm64)
ifdef SYSROOT
override CPPFLAGS += --sysroot=$(abspath $(SYSROOT))
override LDFLAGS += --sysroot=$(abspath $(SYSROOT))
endif

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla $(WERROR)
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -Iconvert -Iuser -Itests -I. -isystem $(BUILD)/gen
LIBRARY_LIBS := -lZydis -ldw -lelf -ljson-c -lzstd -llzma -lzip -lz -liberty -lm -pthread
# The program and the shared object are made of the same objects.
COMPILE = $(CC) $(LANGUAGE) -fPIC -fno-semantic-interposition $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZE) -MD -MP
LINK = $(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS)
# Targets that install go on in a new make, which sees the tools that have just arrived.
IN_PARALLEL = -s --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

sources_in = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects_of = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
LIBRARY_SOURCES := $(call sources_in,convert)
PUBLIC_SOURCES := $(call sources_in,convert/api)
DESCRIBE_SOURCES := $(call sources_in,user/packaging)
HOOK_SOURCE := user/flags/clang_hook.c
USER_SOURCES := $(filter-out %_$(OTHER_ARCH).c $(HOOK_SOURCE) $(DESCRIBE_SOURCES),$(call sources_in,user))
BPF_SOURCES := $(call sources_in,bpf)
SKELETONS := $(patsubst bpf/programs/%.bpf.c,$(BUILD)/gen/%.skel.h,$(BPF_SOURCES))
CHECKED := $(BUILD)/gen/checked

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/pgoscope

$(BUILD)/pgoscope: $(call objects_of,$(USER_SOURCES)) $(BUILD)/libpgoscope.a
	$(LINK) -o $@ $^ -lbpf $(LIBRARY_LIBS) $(LDLIBS)

$(BUILD)/libpgoscope.a: $(call objects_of,$(LIBRARY_SOURCES))
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/obj/%.o: %.c | $(CHECKED) $(SKELETONS)
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(CHECKED): .ci/check-build
	@CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' BPF_CLANG='$(BPF_CLANG)' BPFTOOL='$(BPFTOOL)' $<
	@mkdir -p $(@D) && touch $@

BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu11 -O2 -g -I. -idirafter $(SYSROOT)/usr/include/$(MACHINE) \
	-DPGS_TARGET_$(firstword $(subst -, ,$(MACHINE))) -fdebug-prefix-map=$(CURDIR)=.

$(BUILD)/gen/%.bpf.o: bpf/programs/%.bpf.c | $(CHECKED)
	@mkdir -p $(@D)
	$(BPF_CLANG) $(BPF_FLAGS) -Wall -Wextra $(WERROR) -MD -MP -c -o $@ $<

# Linking drops the DWARF and keeps the BTF.
$(BUILD)/gen/%.skel.h: $(BUILD)/gen/%.bpf.o
	$(BPFTOOL) gen object $(<:.o=.linked.o) $<
	$(BPFTOOL) gen skeleton $(<:.o=.linked.o) name $*_bpf >$@

clean:
	rm -rf $(BUILD)

include user/flags/flags.mk
include user/report/report.mk
include user/packaging/install.mk
include tests/tests.mk
include .ci/lint.mk
-include $(shell find $(BUILD)/obj $(BUILD)/gen -name '*.d' 2>/dev/null)

# The shared object, man pages and completions; install, uninstall, deb and dist. See docs/guides/install.md.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/pgoscope
CMAKEDIR ?= $(DATADIR)/cmake/Pgoscope
UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d
BASHDIR ?= $(DATADIR)/bash-completion/completions
ZSHDIR ?= $(DATADIR)/zsh/site-functions
FISHDIR ?= $(DATADIR)/fish/vendor_completions.d

# It goes into the unit and the pkg-config file; and not every shell expands PREFIX=~/.local.
ifneq ($(filter install% uninstall,$(MAKECMDGOALS)),)
$(if $(filter-out /%,$(firstword $(PREFIX))),$(error PREFIX must start with a slash, and is $(PREFIX)))
endif

VERSION := $(shell sed -n 's/^.define PGOSCOPE_VERSION "\(.*\)"/\1/p' convert/base/version.h)
SONAME := libpgoscope.so.0
SHARED_OBJECT := $(SONAME).$(subst $() ,.,$(wordlist 2,3,$(subst ., ,$(VERSION))))
# In a tarball, every file has the time of the commit.
SOURCE_DATE_EPOCH ?= $(shell { [ -e .git ] && git log -1 --format=%ct; } 2>/dev/null || date -r Makefile +%s)

COMMANDS := agent check compare convert doctor flags merge optimize record report show time wrap-clang wrap-gcc
MAN1_PAGES := pgoscope.1 $(COMMANDS:%=pgoscope-%.1)
DESCRIBED := $(addprefix $(BUILD)/share/,$(MAN1_PAGES) completion.bash completion.zsh completion.fish)
DOCUMENTS := README.md LICENSE $(sort $(shell find docs -type f))

# Describing the options runs code that CC has compiled. For another architecture that takes an
# EMULATOR, such as 'qemu-aarch64 -L SYSROOT'.
CAN_DESCRIBE := $(or $(EMULATOR),$(filter $(shell uname -m)-%,$(MACHINE)))

.PHONY: install install-program install-library install-docs install-described uninstall deb dist

all: $(BUILD)/$(SHARED_OBJECT) $(if $(CAN_DESCRIBE),$(DESCRIBED))

$(BUILD)/$(SHARED_OBJECT): convert/api/pgoscope.map $(call objects_of,$(PUBLIC_SOURCES)) \
		$(BUILD)/libpgoscope.a
	$(LINK) -shared -Wl,-soname,$(SONAME),--version-script=$<,--as-needed,--gc-sections \
		$(if $(SANITIZE),,-Wl,--no-undefined) -o $@ $(filter-out $<,$^) $(LIBRARY_LIBS) $(LDLIBS)

$(BUILD)/describe: $(call objects_of,$(DESCRIBE_SOURCES) $(filter-out %/main.c,$(USER_SOURCES))) \
		$(BUILD)/libpgoscope.a
	$(LINK) -o $@ $^ -lbpf $(LIBRARY_LIBS) $(LDLIBS)

$(BUILD)/share/pgoscope-%.1: $(BUILD)/describe
	@mkdir -p $(@D)
	$(EMULATOR) $< man $* >$@

# Puts what `describe $(1)` prints in place of the template's line @GENERATED@.
define describe_into
	@mkdir -p $(@D)
	$(EMULATOR) $(BUILD)/describe $(1) >$@.part
	@sed -e '/^@GENERATED@$$/{r $@.part' -e 'd}' $< >$@ && rm $@.part
endef
$(BUILD)/share/pgoscope.1: user/packaging/pgoscope.1.in $(BUILD)/describe
	$(call describe_into,man-index)
$(BUILD)/share/completion.%: user/packaging/completion.%.in $(BUILD)/describe
	$(call describe_into,$*)

# Paths are filled in on the way, so `make install` with another PREFIX builds nothing again.
sed_text = $(subst |,\|,$(subst &,\&,$(1)))
FILL_IN = sed $(foreach name,VERSION PREFIX BINDIR LIBDIR INCLUDEDIR DOCDIR,-e 's|@$(name)@|$(call sed_text,$($(name)))|') \
	-e 's|@DATE@|$(shell date -u -d @$(SOURCE_DATE_EPOCH) +%F)|' \
	-e '/^ExecStart=/s|/usr/local/bin|$(call sed_text,$(BINDIR))|'
install_file = install -D -m 644 $(1) '$(DESTDIR)'$(2)
install_filled = $(call install_file,$(1),$(2)) && $(FILL_IN) -i '$(DESTDIR)'$(2)
# Only root can refresh the loader's cache, and a staged tree is not in it.
LDCONFIG ?= $(if $(DESTDIR)$(filter-out 0,$(shell id -u)),:,PATH="$$PATH:/sbin" ldconfig)

install: install-program install-library install-docs $(if $(CAN_DESCRIBE),install-described)
	@$(if $(CAN_DESCRIBE),:,echo 'Section 1 of the man pages and the completions are left out:' \
		'making them runs a program for $(MACHINE). To have them, name an EMULATOR.' >&2)

install-program: $(BUILD)/pgoscope
	install -D -m 755 $< '$(DESTDIR)$(BINDIR)/pgoscope'
	@$(call install_filled,docs/deploy/pgoscope-agent.service,'$(UNITDIR)/pgoscope-agent.service')
	@$(call install_file,user/packaging/pgoscope.sysusers,'$(SYSUSERSDIR)/pgoscope.conf')
	@$(call install_filled,user/packaging/PgoscopeConfig.cmake,'$(CMAKEDIR)/PgoscopeConfig.cmake')

install-library: $(BUILD)/$(SHARED_OBJECT)
	$(call install_file,$<,'$(LIBDIR)/$(SHARED_OBJECT)')
	@ln -sf $(SHARED_OBJECT) '$(DESTDIR)$(LIBDIR)/$(SONAME)'
	@ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libpgoscope.so'
	$(call install_file,convert/api/pgoscope.h,'$(INCLUDEDIR)/pgoscope.h')
	@$(call install_filled,convert/api/pgoscope.pc.in,'$(LIBDIR)/pkgconfig/pgoscope.pc')
	@$(call install_filled,user/packaging/libpgoscope.3.in,'$(MANDIR)/man3/libpgoscope.3')
	@$(LDCONFIG)

install-docs:
	@for file in $(DOCUMENTS); do $(call install_file,$$file,'$(DOCDIR)'/$$file) || exit; done

install-described: $(DESCRIBED)
	@for page in $(MAN1_PAGES); do \
		$(call install_filled,$(BUILD)/share/$$page,'$(MANDIR)/man1'/$$page) || exit; done
	@$(call install_file,$(BUILD)/share/completion.bash,'$(BASHDIR)/pgoscope')
	@$(call install_file,$(BUILD)/share/completion.zsh,'$(ZSHDIR)/_pgoscope')
	@$(call install_file,$(BUILD)/share/completion.fish,'$(FISHDIR)/pgoscope.fish')

installed = $(foreach file,$(2),'$(DESTDIR)$(1)/$(file)')
uninstall:
	@rm -f $(call installed,$(BINDIR),pgoscope) $(call installed,$(INCLUDEDIR),pgoscope.h) \
		$(call installed,$(UNITDIR),pgoscope-agent.service) \
		$(call installed,$(SYSUSERSDIR),pgoscope.conf) \
		$(call installed,$(CMAKEDIR),PgoscopeConfig.cmake) \
		$(call installed,$(LIBDIR),$(SHARED_OBJECT) $(SONAME) libpgoscope.so pkgconfig/pgoscope.pc) \
		$(call installed,$(MANDIR),$(MAN1_PAGES:%=man1/%) man3/libpgoscope.3) \
		$(call installed,$(BASHDIR),pgoscope) $(call installed,$(ZSHDIR),_pgoscope) \
		$(call installed,$(FISHDIR),pgoscope.fish) $(call installed,$(DOCDIR),$(DOCUMENTS))
	@rmdir $(call installed,$(DOCDIR),docs/deploy docs/guides docs/internals docs/reference docs) \
		'$(DESTDIR)$(DOCDIR)' '$(DESTDIR)$(CMAKEDIR)' 2>/dev/null || :
	@$(LDCONFIG)

deb:
	@.ci/install deb
	@$(MAKE) $(IN_PARALLEL) all
	@rm -rf $(BUILD)/deb
	@umask 022 && $(MAKE) $(IN_PARALLEL) install DESTDIR=$(abspath $(BUILD))/deb/debian/pgoscope \
		PREFIX=/usr LIBDIR=/usr/lib/$(MACHINE) ZSHDIR=/usr/share/zsh/vendor-completions
	@SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) user/packaging/make-deb $(BUILD)/deb $(VERSION) $(BUILD)

# What git tracks, as it is now; outside git, all but what was built.
DIST_FILES = if [ -e .git ]; then git ls-files -z; else \
	find . \( -path ./build -o -path './$(BUILD)' -o -name __pycache__ \) -prune -o ! -type d -printf '%P\0'; fi

dist:
	@mkdir -p $(BUILD)
	@$(DIST_FILES) >$(BUILD)/dist-files
	@LC_ALL=C sort -z $(BUILD)/dist-files | tar --null -T - --transform 's|^|pgoscope-$(VERSION)/|S' \
		--owner=0 --group=0 --numeric-owner --mode=go=rX --mtime=@$(SOURCE_DATE_EPOCH) \
		-I 'gzip -n' -cf $(BUILD)/pgoscope-$(VERSION).tar.gz
	@echo 'Wrote $(BUILD)/pgoscope-$(VERSION).tar.gz'

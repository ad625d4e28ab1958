PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DESTDIR ?=
CARGO ?= cargo
LDCONFIG ?= /sbin/ldconfig
CFLAGS ?= -O2 -Wall -Wextra

VERSION := $(shell sed -n '/^version = /{s/.*"\(.*\)"/\1/p;q}' Cargo.toml)
MAJOR := $(firstword $(subst ., ,$(VERSION)))

# The triple is empty for this machine.
TRIPLE := $(CARGO_BUILD_TARGET)
SYSTEM := $(or $(findstring android,$(TRIPLE)),$(findstring apple,$(TRIPLE)),$(findstring windows,$(TRIPLE)),linux)
TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
PROFILE_DIR := $(addsuffix /,$(TRIPLE))release
BUILD := $(TARGET_DIR)/$(PROFILE_DIR)

$(if $(word 2,$(BUILD)),$(error CARGO_TARGET_DIR is "$(CARGO_TARGET_DIR)", but make cannot build in a path with spaces))
$(foreach name,PREFIX BINDIR LIBDIR INCLUDEDIR DESTDIR,$(if $(filter ~%,$(firstword $($(name)))),\
    $(error $(name) is "$($(name))": the shell left its ~ as it is, so write $$HOME)))

SHARED_apple := libdtypebuf.dylib
SHARED_windows := dtypebuf.dll
SHARED := $(or $(SHARED_$(SYSTEM)),libdtypebuf.so)
COMMAND := dtypebuf-convert
LIBRARY := $(BUILD)/$(SHARED)
STATIC := $(BUILD)/static/libdtypebuf.a
PARTS := library $(if $(filter windows,$(SYSTEM)),,command) $(if $(filter linux android,$(SYSTEM)),armnn)
# Where `install` finds the files that were linked against a C library.
LINKED := $(BUILD)

# For another target Cargo links with CC, if the user has set that.
CARGO_FLAGS := --release --locked $(if $(TRIPLE),$(if $(filter-out default,$(origin CC)),\
    --config 'target."$(TRIPLE)".linker="packaging/compiler"'))
export DTYPEBUF_CC = $(CC)
# Cargo runs only after a source has changed, so that `sudo make install` needs no Rust.
SOURCES := Cargo.toml Cargo.lock build.rs $(shell find build src)

.DELETE_ON_ERROR:
.PHONY: all demo install library command armnn install-library install-command install-armnn
all: $(PARTS)
library: $(LIBRARY) $(STATIC)
command: $(LINKED)/$(COMMAND)

$(LIBRARY): $(SOURCES)
	@rm -f $@ $(STATIC)
	$(CARGO) build $(CARGO_FLAGS) --target-dir $(TARGET_DIR)
	@[ -s $@ ] || { echo "Cargo did not write $@. Is CARGO_BUILD_TARGET the target that it built for?" >&2; exit 1; }
	@touch $@

$(STATIC): $(LIBRARY) include/dtypebuf.h packaging/static-library
	packaging/static-library $(SYSTEM) $(BUILD)/libdtypebuf.a $@

# Cargo has a folder apart for the command, whose build of the library has no C exports but the same file names.
$(LINKED)/$(COMMAND): $(SOURCES) command/Cargo.toml $(shell find command/src)
	@rm -f $@
	$(CARGO) rustc $(CARGO_FLAGS) --target-dir $(TARGET_DIR)/command --manifest-path command/Cargo.toml \
	    --bin $(COMMAND) -- $(COMMAND_FLAGS)
	install -D $(TARGET_DIR)/command/$(PROFILE_DIR)/$(COMMAND) $@

$(BUILD)/demo: examples/demo.c include/dtypebuf.h $(LIBRARY)
	$(CC) $(CFLAGS) -Iinclude $< -o $@ $(LDFLAGS) -L$(BUILD) -ldtypebuf -Wl,-rpath,'$$ORIGIN'

demo: $(BUILD)/demo
	$< $(ARGS)

# Nothing is installed until all is built.
install: all
	@$(MAKE) --no-print-directory $(PARTS:%=install-%)

install-library: $(LINKED)/$(SHARED) $(STATIC)
	packaging/install-library $(SYSTEM) $(VERSION) $^ "$(DESTDIR)$(LIBDIR)" "$(DESTDIR)$(INCLUDEDIR)" "$(DESTDIR)$(BINDIR)"
	@[ -n "$(DESTDIR)$(TRIPLE)" ] || [ "$$(id -u)" != 0 ] || $(LDCONFIG) || true

install-command: $(LINKED)/$(COMMAND)
	install -pDm755 -t "$(DESTDIR)$(BINDIR)" $<

check-%: .ci/slow/%
	$<

bench-%:
	benches/run $*

include armnn/rules.mk packaging/dist.mk

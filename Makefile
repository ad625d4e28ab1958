PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DESTDIR ?=
CARGO ?= cargo
LDCONFIG ?= /sbin/ldconfig
CFLAGS ?= -O2 -Wall -Wextra

BUILD := $(or $(CARGO_TARGET_DIR),target)/release
LIBRARY := $(BUILD)/libdtypebuf.so
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
MAJOR := $(firstword $(subst ., ,$(VERSION)))
ARCHIVE := dtypebuf-$(VERSION)-linux-$(shell uname -m)

$(if $(word 2,$(BUILD)),$(error CARGO_TARGET_DIR is "$(CARGO_TARGET_DIR)", but make cannot build in a path with spaces))
$(foreach name,PREFIX LIBDIR INCLUDEDIR DESTDIR,$(if $(filter ~%,$(firstword $($(name)))),\
    $(error $(name) is "$($(name))": the shell left its ~ as it is, so write $$HOME)))

.PHONY: all demo install dist
all: $(LIBRARY)

# Cargo runs only after a source has changed, so that `sudo make install` needs no Rust.
$(LIBRARY): Cargo.toml Cargo.lock build.rs $(shell find src)
	$(CARGO) build --release --locked --target-dir $(dir $(BUILD))
	@touch $@

$(BUILD)/demo: examples/demo.c include/dtypebuf.h $(LIBRARY)
	$(CC) $(CFLAGS) -Iinclude $< -o $@ $(LDFLAGS) -L$(BUILD) -ldtypebuf -Wl,-rpath,'$$ORIGIN'

demo: $(BUILD)/demo
	$< $(ARGS)

install: all
	install -pDm644 -t "$(DESTDIR)$(INCLUDEDIR)" include/*
	install -pDm644 -t "$(DESTDIR)$(LIBDIR)" $(BUILD)/libdtypebuf.a
	install -pm755 $(LIBRARY) "$(DESTDIR)$(LIBDIR)/libdtypebuf.so.$(VERSION)"
	ln -sf libdtypebuf.so.$(VERSION) "$(DESTDIR)$(LIBDIR)/libdtypebuf.so.$(MAJOR)"
	ln -sf libdtypebuf.so.$(MAJOR) "$(DESTDIR)$(LIBDIR)/libdtypebuf.so"
	packaging/describe $(VERSION) "$(DESTDIR)$(LIBDIR)" "$(DESTDIR)$(INCLUDEDIR)"
	@[ -n "$(DESTDIR)" ] || [ "$$(id -u)" != 0 ] || $(LDCONFIG) || true

dist: all
	rm -rf $(BUILD)/$(ARCHIVE)
	$(MAKE) install DESTDIR=$(BUILD)/$(ARCHIVE) LIBDIR=/lib INCLUDEDIR=/include PREFIX=/
	install -m644 LICENSE $(BUILD)/$(ARCHIVE)
	tar -czf $(BUILD)/$(ARCHIVE).tar.gz --owner=0 --group=0 --sort=name -C $(BUILD) $(ARCHIVE)

check-%: .ci/slow/%
	$<

bench-%: benches/%
	$<

-include armnn/rules.mk

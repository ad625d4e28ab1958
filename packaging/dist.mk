# `make dist`: the installed tree as an archive. For glibc, Zig links its programs again against an old release.
GLIBC ?= 2.17

ARCHIVE := dtypebuf-$(VERSION)-$(or $(TRIPLE),linux-$(shell uname -m))
MACHINE = $(or $(TRIPLE),$(shell $(CC) -dumpmachine))
GNU_ABI = $(if $(filter linux,$(SYSTEM)),$(filter gnu%,$(subst -, ,$(MACHINE))))
ZIG_CPU = $(patsubst armv7,arm,$(patsubst i686,x86,$(patsubst %gc,%,$(firstword $(subst -, ,$(MACHINE))))))
ZIG_HOME ?= $(abspath $(TARGET_DIR))/zig
# $(call zig,cc) is a compiler. cargo-zigbuild adapts the arguments that rustc gives to a linker.
zig = env PYTHONPATH=$(ZIG_HOME) $(ZIG_HOME)/bin/cargo-zigbuild zig $(1) -- -target $(ZIG_CPU)-linux-$(GNU_ABI).$(GLIBC)
OLD_GLIBC := $(BUILD)/glibc-$(GLIBC)

.PHONY: dist
dist: all
	rm -rf $(BUILD)/$(ARCHIVE) $(BUILD)/$(ARCHIVE).tar.gz
	$(MAKE) install DESTDIR=$(BUILD)/$(ARCHIVE) BINDIR=/bin LIBDIR=/lib INCLUDEDIR=/include \
	    $(if $(and $(GLIBC),$(GNU_ABI)),LINKED=$(OLD_GLIBC))
	install -m644 LICENSE $(BUILD)/$(ARCHIVE)
	tar -czf $(BUILD)/$(ARCHIVE).tar.gz --owner=0 --group=0 --sort=name -C $(BUILD) $(ARCHIVE)

$(ZIG_HOME)/bin/cargo-zigbuild:
	python3 -m pip install -q --upgrade --target $(ZIG_HOME) cargo-zigbuild==0.24.1 ziglang==0.17.1

$(OLD_GLIBC)/libdtypebuf.so: $(STATIC) | $(ZIG_HOME)/bin/cargo-zigbuild
	@mkdir -p $(@D)
	{ echo '{ global:'; readelf -W --dyn-syms $(LIBRARY) | awk '$$4 == "FUNC" && !/ UND / { print $$NF ";" }'; \
	    echo 'local: *; };'; } >$@.map
	$(call zig,cc) -shared -s -Wl,--whole-archive $< -Wl,--no-whole-archive -lunwind -o $@ \
	    -Wl,-z,defs,-soname,libdtypebuf.so.$(MAJOR) -Wl,--version-script=$@.map

$(OLD_GLIBC)/libdtypebuf_armnn.so: private override CXX = $(call zig,c++)
# Linking as C spares Zig from building a C++ library that nothing uses.
$(OLD_GLIBC)/libdtypebuf_armnn.so: private ARMNN_LINKER = $(call zig,cc) -s
$(OLD_GLIBC)/$(COMMAND): private DTYPEBUF_CC = $(call zig,cc)
$(OLD_GLIBC)/$(COMMAND): private COMMAND_FLAGS = -Clinker=packaging/compiler
$(OLD_GLIBC)/$(COMMAND): | $(ZIG_HOME)/bin/cargo-zigbuild

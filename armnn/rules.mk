ARMNN_HEADER := armnn/include/armnnUtils/FloatingPointConverter.hpp
ARMNN_LINKER = $(CXX)

armnn: $(LINKED)/libdtypebuf_armnn.so

# On Skylake and its kin, one jump across a 32-byte boundary doubles the time of a call for one element.
# Clang and GCC each have their own spelling.
ALIGN_JUMPS := -mbranches-within-32B-boundaries -Wa,-mbranches-within-32B-boundaries
# Not to /dev/null: Zig would leave a null.o in the source folder.
if_supported = $(shell folder=$$(mktemp -d); \
    $(CXX) -Werror $(1) -x c++ -c /dev/null -o "$$folder/probe.o" 2>/dev/null && echo $(1); rm -r "$$folder")

# Aligned, a widening of one element lies in one cache line, which the CPU fetches at once.
# With $ORIGIN it finds libdtypebuf beside itself, so that LD_PRELOAD is all that a user sets.
$(LINKED)/libdtypebuf_armnn.so: armnn/FloatingPointConverter.cpp $(ARMNN_HEADER) include/dtypebuf.h $(LINKED)/$(SHARED)
	$(CXX) -std=c++14 -O2 -Wall -Wextra $(CPPFLAGS) $(CXXFLAGS) -fPIC -fvisibility-inlines-hidden -falign-functions=64 \
	    $(foreach flag,$(ALIGN_JUMPS),$(call if_supported,$(flag))) -Iinclude -Iarmnn/include -c $< -o $@.o
	$(ARMNN_LINKER) $(CXXFLAGS) -shared $@.o -o $@ $(LDFLAGS) \
	    -Wl,--as-needed,-soname,$(@F),-rpath,'$$ORIGIN' -L$(@D) -ldtypebuf -ldl

# The header has a folder of its own, where it neither hides nor overwrites that of a real ArmNN.
install-armnn: $(LINKED)/libdtypebuf_armnn.so
	install -Dm755 -t "$(DESTDIR)$(LIBDIR)" $<
	install -Dm644 -t "$(DESTDIR)$(INCLUDEDIR)/dtypebuf/armnn/armnnUtils" $(ARMNN_HEADER)

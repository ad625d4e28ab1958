ARMNN_HEADER := armnn/include/armnnUtils/FloatingPointConverter.hpp

.PHONY: install-armnn
all: $(BUILD)/libdtypebuf_armnn.so
install: install-armnn

# With $ORIGIN it finds libdtypebuf beside itself, so that LD_PRELOAD is all that a user sets.
$(BUILD)/libdtypebuf_armnn.so: armnn/FloatingPointConverter.cpp $(ARMNN_HEADER) include/dtypebuf.h $(LIBRARY)
	$(CXX) -std=c++11 -O2 -Wall -Wextra $(CPPFLAGS) $(CXXFLAGS) -fPIC -shared -fvisibility-inlines-hidden \
	    -Iinclude -Iarmnn/include $< -o $@ $(LDFLAGS) -Wl,--as-needed,-soname,$(@F),-rpath,'$$ORIGIN' \
	    -L$(BUILD) -ldtypebuf -ldl

# The header has a folder of its own, where it neither hides nor overwrites that of a real ArmNN.
install-armnn: $(BUILD)/libdtypebuf_armnn.so
	install -Dm755 -t "$(DESTDIR)$(LIBDIR)" $<
	install -Dm644 -t "$(DESTDIR)$(INCLUDEDIR)/dtypebuf/armnn/armnnUtils" $(ARMNN_HEADER)

# Builds the programs of c_tests/ in $(OUT), beside a copy of $(LIBRARY). c_tests.sh drives it.
COMMON := -O2 -g -Wall -Wextra -Werror -pedantic -pthread -Iinclude -MMD $(FLAGS)
LINK := $(OUT)/libdtypebuf.so.1 -lm -Wl,--disable-new-dtags,-rpath,'$$ORIGIN'
VPATH := c_tests c_tests/sweeps c_tests/tools

$(OUT)/libdtypebuf.so.1: $(LIBRARY)
	install -D $< $@

$(OUT)/%: %.c | $(OUT)/libdtypebuf.so.1
	$(PREFIX)gcc -std=c11 $(COMMON) $< -o $@ $(LINK)

$(OUT)/%: %.cpp | $(OUT)/libdtypebuf.so.1
	$(PREFIX)g++ -std=c++17 $(COMMON) $< -o $@ $(LINK)

-include $(wildcard $(OUT)/*.d)

# Builds the programs of c_tests/ in $(OUT), beside a copy of $(LIBRARY). c_tests.sh drives it.
COMMON := -O2 -g -Wall -Wextra -Werror -pedantic -pthread -Iinclude -MMD $(FLAGS)
VPATH := c_tests c_tests/sweeps c_tests/tools

ifeq ($(EXE),)
COPY := $(OUT)/libdtypebuf.so.1
LINK := $(COPY) -lm -Wl,--disable-new-dtags,-rpath,'$$ORIGIN'
else
COPY := $(OUT)/libdtypebuf.dll.a
# As much stack as Linux gives.
LINK := $(COPY) -Wl,--stack,8388608
endif

$(COPY): $(LIBRARY)
	install -D $< $@

$(OUT)/%$(EXE): %.c | $(COPY)
	$(PREFIX)gcc -std=c11 $(COMMON) $< -o $@ $(LINK)

$(OUT)/%$(EXE): %.cpp | $(COPY)
	$(PREFIX)g++ -std=c++17 $(COMMON) $< -o $@ $(LINK)

-include $(wildcard $(OUT)/*.d)

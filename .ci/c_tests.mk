# Builds the programs of c_tests/ in $(OUT), beside a copy of $(LIBRARY). c_tests.sh drives it.
COMMON := -O2 -g -Wall -Wextra -Werror -pedantic -pthread -Iinclude -MMD $(FLAGS)
VPATH := c_tests c_tests/cpp c_tests/sweeps c_tests/tools
CXX := $(PREFIX)g++
STANDARD := c++17

ifeq ($(EXE),)
COPY := $(OUT)/libdtypebuf.so.1
LINK := $(COPY) -lm -Wl,--disable-new-dtags,--allow-shlib-undefined,-rpath,'$$ORIGIN'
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
	$(CXX) -std=$(STANDARD) $(COMMON) $< $(filter %.o,$^) -o $@ $(LINK)

# One program is also built without exceptions. Both builds are linked with a file that has them.
$(OUT)/attempt: $(OUT)/throwing.o
$(OUT)/attempt_without_exceptions: attempt.cpp $(OUT)/throwing.o | $(COPY)
	$(CXX) -std=$(STANDARD) $(COMMON) -fno-exceptions $< $(OUT)/throwing.o -o $@ $(LINK)

$(OUT)/throwing.o: throwing.cpp | $(COPY)
	$(CXX) -std=$(STANDARD) $(COMMON) -c $< -o $@

-include $(wildcard $(OUT)/*.d)

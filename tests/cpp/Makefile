# Builds and runs the C++ tests with one compiler and standard, in $(OUT). .ci/quick/cpp drives it from the root.
FLAGS := -std=$(STANDARD) -Wall -Wextra -pedantic -Werror -Iinclude -isystem /usr/include/eigen3
HEADERS := $(wildcard include/*.h* include/dtypebuf/*.hpp c_tests/check.h*)
LINK := -L$(LIBRARY_DIR) -ldtypebuf -Wl,-rpath,$(LIBRARY_DIR),--allow-shlib-undefined
PROGRAMS := $(addprefix $(OUT)/,$(TESTS))
VPATH := c_tests tests/cpp

.SECONDARY:
run: $(PROGRAMS) $(OUT)/headers.done $(OUT)/refused.done
	for program in $(PROGRAMS); do $$program || exit; done

# Unoptimised, so that the linker has inline functions to merge.
$(OUT)/%.o: %.cpp $(HEADERS)
	$(CXX) $(FLAGS) -c $< -o $@

$(OUT)/%_without_exceptions.o: %.cpp $(HEADERS)
	$(CXX) $(FLAGS) -fno-exceptions -c $< -o $@

$(OUT)/attempt $(OUT)/attempt_without_exceptions: $(OUT)/throwing.o
$(PROGRAMS): %: %.o
	$(CXX) $^ -o $@ $(LINK)

$(OUT)/headers.done: $(HEADERS)
	$(CXX) $(FLAGS) -Wconversion -Wshadow -Wold-style-cast -fsyntax-only -x c++ include/dtypebuf.hpp $(ALONE)
	touch $@

$(OUT)/refused.done: refused.cpp $(HEADERS)
	! $(CXX) $(FLAGS) -fsyntax-only $< 2>$@.log
	sed -n 's|.*// says: ||p' $< | while read -r words; do \
	    grep -q "error.*$$words" $@.log || { echo "no error says: $$words"; exit 1; }; done
	touch $@

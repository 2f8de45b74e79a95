# The core and its GoogleTest suite under ASan and UBSan. From the top of the checkout:
#     make -f test/unit/Makefile && build/unit/unit_tests
BUILD = build/unit
OBJS := $(patsubst %.cpp,$(BUILD)/%.o,$(sort $(shell find src/core test/unit -name '*.cpp')))
FLAGS = -std=c++23 -g1 -Wall -Wextra $(COPT) -D_GLIBCXX_ASSERTIONS \
	-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all

$(BUILD)/unit_tests: $(OBJS)
	@mkdir -p $(@D)
	$(CXX) $(FLAGS) -o $@ $^ -lgmock_main -lgmock -lgtest -pthread

$(BUILD)/%.o: %.cpp test/unit/Makefile
	@mkdir -p $(@D)
	$(CXX) $(FLAGS) -Isrc -MMD -MP -c -o $@ $<

-include $(OBJS:.o=.d)

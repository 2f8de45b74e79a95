EXTENSION = pool_manager
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(EXTENSION).control)

PG_CONFIG ?= pg_config
BUILD := build/pg$(shell $(PG_CONFIG) --version | sed 's/[^0-9]*\([0-9]*\).*/\1/')

MODULES = $(BUILD)/$(EXTENSION)
SOURCES := $(sort $(basename $(shell find src -name '*.cpp')))
# What every statement runs (see src/hooks.cpp) is optimized as one unit, at link time. What every
# login runs is linked next to it, since a new process pays for each stretch of code that it maps.
STATEMENT_PATH = $(addprefix src/,hooks sessions/tracking enforce/clamp enforce/sentence \
	enforce/transaction_timer queue/gate session_state/session_state sizing/profile)
LOGIN_PATH = $(addprefix src/,sessions/login sessions/pools sessions/registry policy/generation \
	policy/login_cache policy/publish slots/admission slots/budget slots/pending_logins \
	enforce/requests diagnosis/recent_logins pooler/login queue/places core/queue/queues \
	platform/compat history/state_file core/policy/policy)
FIRST = $(STATEMENT_PATH) $(LOGIN_PATH)
OBJS := $(patsubst %,$(BUILD)/%.o,$(FIRST) $(filter-out $(FIRST),$(SOURCES)))
SQL_PARTS = $(sort $(wildcard sql/parts/*.sql))
DATA = $(wildcard sql/$(EXTENSION)--*--*.sql)
DATA_built = sql/$(EXTENSION)--$(EXTVERSION).sql
EXTRA_CLEAN = $(BUILD)

REGRESS = $(sort $(basename $(notdir $(wildcard test/sql/*.sql))))
REGRESS_OPTS = --inputdir=test --load-extension=pgtap --load-extension=$(EXTENSION)

# PGXS substitutes the compiler and flags of the machine that built PostgreSQL, which need not
# work on this one. Take the caller's first.
CXXFLAGS ?= -O2 -g -fstack-protector-strong
COMPILER := $(CXX) $(CPPFLAGS) $(CXXFLAGS) $(COPT)
LINKER := $(COMPILER) $(LDFLAGS)

# Expanded only when something is compiled.
GCC_MAJOR = $(firstword $(subst ., ,$(shell $(COMPILER) -dumpversion)))
NEED_GCC = $(if $(shell test 0$(GCC_MAJOR) -ge 16 || echo old), \
	$(error pool_manager needs GCC 16 or later: name it with CXX=))

override with_llvm = no
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

COMPILE = $(NEED_GCC)$(COMPILER) -std=c++23 -Wall -Wextra -fPIC -fvisibility=hidden \
	-fvisibility-inlines-hidden -fno-plt -fno-strict-aliasing -fwrapv -Isrc -MMD -MP -c -o $@ $<

# Before PostgreSQL 16, PGDLLEXPORT is empty and would leave the entry points hidden.
GLUE_FLAGS = -DPGDLLEXPORT='__attribute__((visibility("default")))' \
	-isystem $(includedir_server) -isystem $(includedir) -idirafter $(BUILD)/include

$(STATEMENT_PATH:%=$(BUILD)/%.o): GLUE_FLAGS += -flto

# These are compiled without PostgreSQL's headers, so they cannot come to depend on them.
$(filter $(BUILD)/src/core/% $(BUILD)/src/pooler/system/%,$(OBJS)): $(BUILD)/%.o: %.cpp Makefile
	@mkdir -p $(@D)
	$(COMPILE)

$(BUILD)/src/%.o: src/%.cpp Makefile | $(BUILD)/include/xlocale.h
	@mkdir -p $(@D)
	$(COMPILE) $(GLUE_FLAGS)

# A PostgreSQL built against an old glibc includes this header, which glibc has since dropped.
$(BUILD)/include/xlocale.h:
	@mkdir -p $(@D)
	echo '#include <locale.h>' >$@

$(MODULES)$(DLSUFFIX): $(OBJS) $(BUILD)/inputs
	$(LINKER) -flto=auto -shared -o $@ $(OBJS) -L$(libdir) $(rpath) -lpq

$(DATA_built): $(SQL_PARTS) $(BUILD)/inputs
	cat $(SQL_PARTS) </dev/null >$@

# Changes when a source file is added or removed, which timestamps alone do not show.
$(BUILD)/inputs: FORCE
	@mkdir -p $(@D)
	@echo $(OBJS) $(SQL_PARTS) | cmp -s - $@ || echo $(OBJS) $(SQL_PARTS) >$@

uninstall: uninstall-library
uninstall-library:
	rm -f '$(DESTDIR)$(pkglibdir)/$(EXTENSION)$(DLSUFFIX)'

.PHONY: FORCE uninstall-library
-include $(OBJS:.o=.d)

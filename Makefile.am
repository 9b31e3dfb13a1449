# One make run builds everything; each folder lists its own targets in local.am.
AM_CPPFLAGS = -D_GNU_SOURCE
# An initializer that names one member of a union must zero the rest: the kernel and the program
# read all of a siginfo_t or an epoll_event.
AM_CFLAGS = -std=gnu23 -fzero-init-padding-bits=unions $(WARNING_FLAGS) -Wmissing-prototypes
AM_CXXFLAGS = -std=c++23 $(WARNING_FLAGS)
ARFLAGS = cr

bin_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
dist_man_MANS = man/gmpthread.7
EXTRA_DIST = docs scripts CHANGELOG.md
CLEANFILES =
TESTS =
PHONY_TARGETS =

include src/local.am
include tools/local.am
include tests/unit/local.am
include tests/models/local.am
include tests/fuzz/local.am
include tests/behaviour/local.am
include tests/programs/local.am
include tests/tools/local.am
include tests/inspect/local.am
include tests/conformance/local.am
include tests/bench/local.am
include tests/stress/local.am
include tests/soak/local.am

.PHONY: $(PHONY_TARGETS)

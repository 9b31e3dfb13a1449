# Builds glibc's thread tests against the installed libc, into $(objpfx). Runs in the source's nptl/.
#
# glibc's own makefiles say which tests exist, and each one's flags, modules and arguments, so this
# file follows the version at hand. It stands in for their Makeconfig and Rules, which are empty.

.DEFAULT_GOAL = launchers
build-shared = yes
have-cxx-thread_local = yes
have-z-execstack = yes
have-GLIBC_2.33 = yes
libpthread-routines-var = routines
MAKEFLAGS += --no-builtin-rules

include ../support/Makefile
tests :=
include Makefile
include ../sysdeps/pthread/Makefile

# The tests are in the C that glibc is built as, and miss the declarations of its private headers.
CC += -std=gnu11 -fpermissive
VPATH = ../sysdeps/pthread ../support
CPPFLAGS = -D_GNU_SOURCE -DTIMEOUTFACTOR=1 -include glibc-private.h -include stdbool.h \
	$(addprefix -idirafter ,../headers .. . $(VPATH) ../sysdeps/unix/sysv/linux)
COMPILE = -O2 -g1 -w -fPIC $(CPPFLAGS) $(CFLAGS-$(<F)) $(CPPFLAGS-$(<F)) -c -o $@ $<
LINK = $(LDFLAGS-$(@F)) -Wl,-rpath,$(objpfx) -o $@ $(filter %.o %.so,$^)

# A static program cannot be preloaded into.
programs = $(addprefix $(objpfx),$(sort \
	$(filter-out %-static,$(tests) $(tests-internal) $(xtests))))
modules = $(modules-names:%=$(objpfx)%.so)
libsupport = $(objpfx)libsupport.a

# A test that needs glibc's private structures does not build, and so gets no launcher: use make -k.
launchers: $(programs:=.run)

names:
	@printf '%s\n' $(notdir $(programs))

$(objpfx)%.o: %.c
	$(CC) $(COMPILE)

$(objpfx)%.o: %.cc
	$(CXX) $(COMPILE)

# A few support routines need private headers too; only the tests that call them are lost.
$(objpfx)support/%.o: %.c
	@mkdir -p $(@D)
	$(CC) -include limits.h -include stdlib.h $(COMPILE) || $(CC) -x c -c -o $@ /dev/null

$(libsupport): $(libsupport-routines:%=$(objpfx)support/%.o)
	$(AR) rcs $@ $^

$(modules): %.so: %.o
	$(CC) -shared $(LINK)

$(programs): %: %.o $(libsupport)
	$(if $(wildcard $(addsuffix /$(@F).cc,. $(VPATH))),$(CXX),$(CC)) \
		$(LINK) $(libsupport) $(LDLIBS-$(@F)) -lm

# What a test needs at run time, glibc lists as prerequisites of its .out file.
%.out: %
	@touch $@

CFLAGS-support_paths.c = -DOBJDIR_PATH='"$(objpfx)"' $(foreach name,SRCDIR OBJDIR_ELF_LDSO \
	SYSCONFDIR INSTDIR LIBDIR BINDIR SBINDIR SLIBDIR ROOTSBINDIR COMPLOCALEDIR,-D$(name)_PATH='"/"')
CPPFLAGS-tst-audit-threads-mod1.c = -include stdlib.h
host-test-program-cmd = $(@:.run=)
tst-umask1-ARGS = tst-umask1.temp

# The tests that trace malloc would replace our LD_PRELOAD with their own. tst-cancel4 reads
# a file called Makefile.
test-environment = $(filter-out LD_PRELOAD=% MALLOC_TRACE=%,$($(*F)-ENV))
$(programs:=.run): %.run: %.out
	$(file >$@,echo >Makefile && exec env $(test-environment) $* $($(*F)-ARGS))

.PHONY: launchers names

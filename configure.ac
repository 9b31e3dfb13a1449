# ---- Package ----
AC_PREREQ([2.71])
AC_INIT([gmpthread], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([Makefile.am])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Werror])
AM_SILENT_RULES([yes])

# ---- Platform ----
AC_CANONICAL_HOST
AS_CASE([$host], [x86_64-*-linux-gnu], [],
        [AC_MSG_ERROR([gmpthread needs x86-64 Linux with glibc, not $host])])

# ---- Compilers ----
AC_PROG_CC
AC_PROG_CXX
AC_DEFUN([REQUIRE_GCC_16], [
  AC_LANG_PUSH([$1])
  AC_MSG_CHECKING([whether $$2 is GCC 16 or later])
  AC_COMPILE_IFELSE([AC_LANG_SOURCE([[static_assert(__GNUC__ >= 16);]])],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_RESULT([no])
     AC_MSG_ERROR([gmpthread needs GCC 16 or later, and '$$2' is not; name one in $2])])
  AC_LANG_POP([$1])])
REQUIRE_GCC_16([C], [CC])
REQUIRE_GCC_16([C++], [CXX])
AM_PROG_AS
AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG

# ---- Libraries of the runtime ----
AC_CHECK_HEADER([Zydis/Zydis.h], [], [AC_MSG_ERROR([Zydis 4 is missing (libzydis-dev)])])

# ---- Libraries of the commands ----
PKG_CHECK_MODULES([POPT], [popt])
PKG_CHECK_MODULES([JSON], [json-c])
PKG_CHECK_MODULES([UNWIND], [libunwind-ptrace libunwind-generic])
PKG_CHECK_MODULES([DW], [libdw])

# ---- Libraries of the tests ----
PKG_CHECK_MODULES([CHECK], [check])

# ---- Switches ----
AC_ARG_ENABLE([checking],
  [AS_HELP_STRING([--enable-checking], [assert the scheduler's invariants (slower)])])
AS_IF([test "x$enable_checking" = xyes],
      [AC_DEFINE([CHECKING], [1], [Assert the scheduler's invariants.])])
AC_ARG_ENABLE([werror],
  [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
WARNING_FLAGS="-Wall -Wextra"
AS_IF([test "x$enable_werror" = xyes], [WARNING_FLAGS="$WARNING_FLAGS -Werror"])
AC_SUBST([WARNING_FLAGS])

# ---- Output ----
AC_CONFIG_HEADERS([config.h])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT

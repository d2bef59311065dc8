AC_PREREQ([2.69])
AC_INIT([oob], [0.1.0])
AC_CONFIG_SRCDIR([oob/oob.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_REQUIRE_AUX_FILE([tap-driver.sh])

AC_PROG_CC
AC_PROG_AWK
AM_PROG_AR
LT_INIT([pic-only])

PKG_CHECK_MODULES([VERBS], [libibverbs librdmacm])
PKG_CHECK_MODULES([SODIUM], [libsodium])
PKG_CHECK_MODULES([HWLOC], [hwloc])
PKG_CHECK_MODULES([JANSSON], [jansson])
PKG_CHECK_MODULES([CUNIT], [cunit])
PKG_CHECK_MODULES([PMIX], [pmix], [have_pmix=yes], [have_pmix=no])
AS_IF([test $have_pmix = yes], [AC_DEFINE([HAVE_PMIX], [1], [libpmix is present])])
AM_CONDITIONAL([HAVE_PMIX], [test $have_pmix = yes])

dnl The shared libev also exports libevent's names, which crashes libpmix.
AC_SUBST([EV_LIBS], ["-l:libev.a -Wl,--exclude-libs,libev.a -lm"])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "x$enable_werror" = xyes], [AC_SUBST([WERROR], [-Werror])])

AC_CONFIG_HEADERS([config.h:build-aux/config.h.in])
AC_CONFIG_FILES([Makefile oob/oob.pc])
AC_OUTPUT

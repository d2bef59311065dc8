AC_PREREQ([2.69])
AC_INIT([oob], [0.2.0])
AC_CONFIG_SRCDIR([oob/oob.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_REQUIRE_AUX_FILE([tap-driver.sh])

m4_ifndef([PKG_CHECK_MODULES], [m4_fatal([pkg.m4 is missing: install the package pkgconf])])

AC_PROG_CC
AC_PROG_AWK
AM_PROG_AR
LT_INIT([pic-only])
AC_CHECK_TOOL([OBJCOPY], [objcopy])

dnl OOB_MISSING(WHAT, DEBIAN-PACKAGE): all that is missing is reported together, further down.
AC_DEFUN([OOB_MISSING], [
    AS_VAR_APPEND([missing], ["$as_nl  $1"])
    AS_VAR_APPEND([missing_packages], [" $2"])
])

dnl OOB_REQUIRE(VARIABLE-PREFIX, PKG-CONFIG-MODULE, DEBIAN-PACKAGE)
AC_DEFUN([OOB_REQUIRE], [PKG_CHECK_MODULES([$1], [$2], [], [OOB_MISSING([$2], [$3])])])

missing=
missing_packages=
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [OOB_MISSING([pkg-config], [pkgconf])])
AS_IF([test -z "$OBJCOPY"], [OOB_MISSING([objcopy], [binutils])])

OOB_REQUIRE([IBVERBS], [libibverbs], [libibverbs-dev])
OOB_REQUIRE([RDMACM], [librdmacm], [librdmacm-dev])
AC_SUBST([VERBS_CFLAGS], ["$IBVERBS_CFLAGS $RDMACM_CFLAGS"])
AC_SUBST([VERBS_LIBS], ["$RDMACM_LIBS $IBVERBS_LIBS"])
OOB_REQUIRE([SODIUM], [libsodium], [libsodium-dev])
OOB_REQUIRE([HWLOC], [hwloc >= 2.1], [libhwloc-dev])
OOB_REQUIRE([LIBDW], [libdw], [libdw-dev])
OOB_REQUIRE([JANSSON], [jansson >= 2.14], [libjansson-dev])

dnl ipsec-mb is for x86-64 alone. It is loaded when needed, so nothing links with it.
AM_CONDITIONAL([HAVE_IPSEC_MB], [test "$host_cpu" = x86_64])
AM_COND_IF([HAVE_IPSEC_MB], [AC_CHECK_HEADER([intel-ipsec-mb.h], [],
    [OOB_MISSING([intel-ipsec-mb.h], [libipsec-mb-dev])])])
AC_CHECK_HEADER([uthash.h], [], [OOB_MISSING([uthash.h], [uthash-dev])])

dnl The shared libev also exports libevent's names, which crashes libpmix.
AC_SUBST([EV_LIBS], ["-l:libev.a -Wl,--exclude-libs,libev.a -lm"])
AC_CACHE_CHECK([for a static libev], [oob_cv_static_libev], [
    saved_LIBS=$LIBS
    LIBS="$EV_LIBS $LIBS"
    AC_LINK_IFELSE([AC_LANG_PROGRAM([#include <ev.h>], [return !ev_loop_new(0);])],
        [oob_cv_static_libev=yes], [oob_cv_static_libev=no])
    LIBS=$saved_LIBS
])
AS_IF([test $oob_cv_static_libev = no], [OOB_MISSING([ev.h and libev.a], [libev-dev])])

AC_ARG_WITH([pmix],
    [AS_HELP_STRING([--without-pmix], [leave out PMIx, without which Open MPI jobs fail])])
AS_IF([test "x$with_pmix" = xno], [pmix_summary="no (--without-pmix)"], [
    OOB_REQUIRE([PMIX], [pmix >= 4.2], [libpmix-dev])
    PKG_CHECK_VAR([PMIX_LIBDIR], [pmix], [libdir])
    AC_DEFINE_UNQUOTED([PMIX_LIBRARY_FOLDER], ["$PMIX_LIBDIR"], [where to load libpmix from])
    pmix_summary=yes
])
AM_CONDITIONAL([HAVE_PMIX], [test "$pmix_summary" = yes])

PKG_CHECK_MODULES([CUNIT], [cunit], [cunit_summary=yes],
    [cunit_summary="no (install libcunit1-dev)"])
AM_CONDITIONAL([HAVE_CUNIT], [test "$cunit_summary" = yes])

AS_IF([test -n "$missing"], [AC_MSG_ERROR([these are missing:$missing
On Debian or Ubuntu:
  apt-get install$missing_packages
For libraries in other places, set PKG_CONFIG_PATH, CPPFLAGS and LDFLAGS.])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "x$enable_werror" = xyes], [AC_SUBST([WERROR], [-Werror])])

AC_CONFIG_HEADERS([config.h:build-aux/config.h.in])
AC_CONFIG_FILES([Makefile oob/oob.pc packaging/oob-config.cmake packaging/oob-config-version.cmake])
AC_OUTPUT

AC_MSG_RESULT([
$PACKAGE_STRING is ready for make.

  Prefix                 $prefix
  Compiler               $CC $CFLAGS $WERROR
  liboob                 shared: $enable_shared, static: $enable_static
  PMIx, for Open MPI     $pmix_summary
  make check             $cunit_summary
])

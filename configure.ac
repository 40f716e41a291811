AC_INIT([Tern], [0.1.0], [], [tern])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_AWK
AC_PROG_LN_S
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG

AC_ARG_VAR([WRAPPER_CXX], [the C++ compiler that mpicxx runs (default: c++)])
: "${WRAPPER_CXX:=${CXX:-c++}}"

AC_ARG_ENABLE([lto], [AS_HELP_STRING([--disable-lto], [build without link-time optimisation])],
              [], [enable_lto=yes])
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors])])
AC_ARG_WITH([pmix], [AS_HELP_STRING([--without-pmix], [leave out the PMIx client])],
            [], [with_pmix=check])
AC_ARG_WITH([hwloc], [AS_HELP_STRING([--without-hwloc], [bind ranks by the affinity mask alone])],
            [], [with_hwloc=check])

TERN_CFLAGS="-std=c11 -pthread -Wall -Wextra -Wshadow -Wmissing-prototypes -fvisibility=hidden"
# Joining neighbouring fields into one vector load defeats store forwarding, and on the fast path
# such a load then waits behind the stores to another core's cache lines.
TERN_CFLAGS="$TERN_CFLAGS -fno-tree-slp-vectorize"
AS_IF([test "$enable_werror" = yes], [TERN_CFLAGS="$TERN_CFLAGS -Werror"])
AS_IF([test "$enable_lto" = yes], [LTO_CFLAGS=-flto=auto])
AC_SUBST([TERN_CFLAGS])
AC_SUBST([LTO_CFLAGS])

# A function that nobody wrote should fail the build, not a program. Clang leaves a sanitizer's
# own symbols for the program to bring.
AS_CASE(["$CC $CFLAGS"], [*-fsanitize=*], [], [LIBRARY_LDFLAGS=-Wl,-z,defs])
AC_SUBST([LIBRARY_LDFLAGS])

AC_SEARCH_LIBS([dlopen], [dl])

have_hwloc=no
AS_IF([test "$with_hwloc" != no], [PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.1], [have_hwloc=yes], [:])])
AS_IF([test "$have_hwloc" = yes],
      [AC_DEFINE([HAVE_HWLOC], [1], [Whether mpirun binds by hwloc.])],
      [test "$with_hwloc" = yes],
      [AC_MSG_ERROR([hwloc 2.1 or later was asked for but not found (Debian: libhwloc-dev)])])
AM_CONDITIONAL([HAVE_HWLOC], [test "$have_hwloc" = yes])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [],
                  [AC_MSG_NOTICE([the unit tests need cmocka (Debian: libcmocka-dev)])])

# Only PMIx's header is needed here: the library is loaded when a PMIx launcher starts a rank.
have_pmix=no
AS_IF([test "$with_pmix" != no], [PKG_CHECK_MODULES([PMIX], [pmix >= 3], [have_pmix=yes], [:])])
AS_IF([test "$have_pmix" = yes],
      [PMIX_CFLAGS=$(echo " $PMIX_CFLAGS" | sed 's/ -I/ -isystem /g')
       AC_DEFINE([HAVE_PMIX], [1], [Whether the PMIx client is built.])
       AC_DEFINE_UNQUOTED([PMIX_LIBDIR], ["$($PKG_CONFIG --variable=libdir pmix)"],
                          [Where to look for libpmix if the loader does not find it.])],
      [test "$with_pmix" = yes],
      [AC_MSG_ERROR([PMIx was asked for but not found (Debian: libpmix-dev)])])
AM_CONDITIONAL([HAVE_PMIX], [test "$have_pmix" = yes])

m4_include([btl/ofi/configure.m4])
m4_include([btl/uct/configure.m4])
m4_include([btl/cuda/configure.m4])
m4_include([contrib/openmpi/configure.m4])

# TERN_RECORD(NAME, TEXT): a fact for tern_info.
AC_DEFUN([TERN_RECORD],
         [fact=$(printf %s "$2" | tr '\n' ' ' | sed 's/^ *//; s/[["\\]]/\\&/g')
          AC_DEFINE_UNQUOTED([BUILT_$1], ["$fact"], [For tern_info.])])
TERN_RECORD([FOR], [$host])
TERN_RECORD([BY], [$CC])
TERN_RECORD([WITH], [$ac_configure_args])
TERN_RECORD([LTO], [$enable_lto])
TERN_RECORD([PMIX], [$have_pmix])
TERN_RECORD([HWLOC], [$have_hwloc])
TERN_RECORD([OFI], [$found_ofi])
TERN_RECORD([UCT], [$found_uct])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
AC_MSG_NOTICE([PMIx client: $have_pmix; hwloc: $have_hwloc; link-time optimisation: $enable_lto])
AC_MSG_NOTICE([transport ofi: $found_ofi])
AC_MSG_NOTICE([transport uct: $found_uct])

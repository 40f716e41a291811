AC_INIT([Tern], [0.1.0], [], [tern])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_AWK
AM_PROG_AR
LT_INIT([disable-static])

AC_ARG_ENABLE([lto], [AS_HELP_STRING([--disable-lto], [build without link-time optimisation])],
              [], [enable_lto=yes])
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors])])

TERN_CFLAGS="-std=c11 -pthread -Wall -Wextra -Wshadow -Wmissing-prototypes -fvisibility=hidden"
AS_IF([test "$enable_lto" = yes], [TERN_CFLAGS="$TERN_CFLAGS -flto=auto"])
AS_IF([test "$enable_werror" = yes], [TERN_CFLAGS="$TERN_CFLAGS -Werror"])
AC_SUBST([TERN_CFLAGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

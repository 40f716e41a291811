# Only UCX's headers are needed here: the module loads the libraries itself.
AC_ARG_WITH([uct],
            [AS_HELP_STRING([--with-uct@<:@=PREFIX@:>@],
                            [require the uct transport, on the UCX installed in PREFIX;
                             --without-uct leaves it out])],
            [], [with_uct=check])
found_uct=no
AS_CASE([$with_uct],
        [no], [],
        [yes|check], [uct_includedir=$($PKG_CONFIG --variable=includedir ucx 2>/dev/null)
                      uct_libdir=$($PKG_CONFIG --variable=libdir ucx 2>/dev/null)],
        [uct_includedir=$with_uct/include
         uct_libdir=$with_uct/lib
         test -e "$uct_libdir/libuct.so.0" || uct_libdir=$with_uct/lib64])

uct_minor=$(sed -n 's/^@%:@define UCT_VERNO_MINOR  *//p' "$uct_includedir/uct/api/version.h" 2>/dev/null)
AS_IF([test "${uct_minor:-0}" -ge 13],
      [found_uct="UCX 1.$uct_minor in $uct_libdir"
       test "$uct_includedir" = /usr/include || UCT_CPPFLAGS="-isystem $uct_includedir"
       AC_DEFINE_UNQUOTED([UCX_LIBDIR], ["$uct_libdir"], [Where the uct transport looks for UCX.])],
      [test "$with_uct" = check],
      [found_uct="no (it needs UCX 1.13 or later; Debian: libucx-dev)"],
      [test "$with_uct" != no],
      [AC_MSG_ERROR([uct was asked for, but UCX 1.13 or later was not found (Debian: libucx-dev)])])
AC_SUBST([UCT_CPPFLAGS])
AM_CONDITIONAL([HAVE_UCT], [test "${uct_minor:-0}" -ge 13])

AC_ARG_WITH([ofi], [AS_HELP_STRING([--without-ofi], [leave out the libfabric transport])],
            [], [with_ofi=check])
AS_CASE(["$with_ofi"], [yes|no|check], [],
        [AC_MSG_ERROR([--with-ofi takes no directory: add libfabric's to PKG_CONFIG_PATH])])

# Only libfabric's headers are needed here: the module loads the library when it is opened.
have_ofi=no
found_ofi="no (--without-ofi)"
AS_IF([test "$with_ofi" != no],
      [PKG_CHECK_MODULES([OFI], [libfabric >= 1.9], [have_ofi=yes],
                         [found_ofi="no (needs libfabric 1.9 or later; Debian: libfabric-dev)"])])
AS_IF([test "$have_ofi" = yes],
      [found_ofi="yes (libfabric $($PKG_CONFIG --modversion libfabric))"
       OFI_CFLAGS=$(echo " $OFI_CFLAGS" | sed 's/ -I/ -isystem /g')
       AC_DEFINE_UNQUOTED([OFI_LIBDIR], ["$($PKG_CONFIG --variable=libdir libfabric)"],
                          [Where to look for libfabric if the loader does not find it.])],
      [test "$with_ofi" = yes],
      [AC_MSG_ERROR([libfabric 1.9 or later was asked for but not found (Debian: libfabric-dev)])])
AM_CONDITIONAL([HAVE_OFI], [test "$have_ofi" = yes])

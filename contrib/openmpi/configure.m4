AC_ARG_WITH([openmpi],
            [AS_HELP_STRING([--with-openmpi@<:@=PREFIX@:>@],
                            [require the PML component, for the Open MPI installed in PREFIX;
                             --without-openmpi leaves it out])],
            [], [with_openmpi=check])
AS_CASE([$with_openmpi],
        [no], [],
        [yes|check], [openmpi_includedir=$($PKG_CONFIG --variable=includedir ompi 2>/dev/null)
                      openmpi_libdir=$($PKG_CONFIG --variable=libdir ompi 2>/dev/null)],
        [openmpi_includedir=$with_openmpi/include
         openmpi_libdir=$with_openmpi/lib
         test -e "$openmpi_libdir/libmpi.so" || openmpi_libdir=$with_openmpi/lib64])

OPENMPI_SERIES=$($AWK '/^@%:@define OMPI_M(AJ|IN)OR_VERSION/ { printf "%s%s", dot, $[]3; dot = "." }' \
                      "$openmpi_includedir/mpi.h" 2>/dev/null)
OPENMPI_CPPFLAGS="-isystem $openmpi_includedir -isystem $openmpi_includedir/openmpi $PMIX_CFLAGS"
# Past libtool, which would add libopen-pal. That has another name in each series, and the
# component has to load under the wrong one to say what is wrong.
OPENMPI_LDFLAGS="-Wl,$openmpi_libdir/libmpi.so"

found_openmpi=no
AS_CASE([$with_openmpi:$OPENMPI_SERIES], [no:*], [], [*:4.1|*:5.0],
        [openmpi_saved_cppflags=$CPPFLAGS openmpi_saved_libs=$LIBS
         CPPFLAGS="$CPPFLAGS $OPENMPI_CPPFLAGS" LIBS="$LIBS $OPENMPI_LDFLAGS"
         AC_LINK_IFELSE([AC_LANG_PROGRAM([@%:@include <ompi/communicator/communicator.h>
                                          @%:@include <ompi/mca/pml/pml.h>],
                                         [return mca_pml.pml_max_tag;])],
                        [found_openmpi=yes])
         CPPFLAGS=$openmpi_saved_cppflags LIBS=$openmpi_saved_libs])
openmpi_needs="Open MPI 4.1 or 5.0 with its development headers (Debian: libopenmpi-dev)"
AS_CASE([$with_openmpi:$found_openmpi],
        [*:yes], [AC_MSG_NOTICE([PML component: for Open MPI $OPENMPI_SERIES in $openmpi_libdir])],
        [no:*], [],
        [check:*], [AC_MSG_NOTICE([PML component: no; it needs $openmpi_needs])],
        [AC_MSG_ERROR([the PML component was asked for, but needs $openmpi_needs])])
AC_SUBST([OPENMPI_SERIES])
AC_SUBST([OPENMPI_CPPFLAGS])
AC_SUBST([OPENMPI_LDFLAGS])
AM_CONDITIONAL([HAVE_OPENMPI], [test "$found_openmpi" = yes])

mpi_helpers += test/ofi/conduct

if HAVE_OFI
unit_tests += test/ofi/unit_transport
test_ofi_unit_transport_SOURCES = test/ofi/unit_transport.c test/ofi/mock.c $(ofi_core_sources)
test_ofi_unit_transport_CPPFLAGS = $(AM_CPPFLAGS) $(OFI_CFLAGS)
test_ofi_unit_transport_LDADD = librcache.la $(LDADD)
endif

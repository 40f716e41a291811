if HAVE_UCT
unit_tests += test/uct/unit_transport
endif
test_uct_unit_transport_SOURCES = $(uct_sources) \
	test/uct/memory.c \
	test/uct/pair.c \
	test/uct/pair.h \
	test/uct/unit_transport.c
test_uct_unit_transport_CPPFLAGS = $(AM_CPPFLAGS) $(UCT_CPPFLAGS)
test_uct_unit_transport_LDADD = librcache.la $(LDADD)

mpi_helpers += test/uct/conduct

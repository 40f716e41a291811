if HAVE_UCT
module_LTLIBRARIES += btl/uct/tern_btl_uct.la
endif
uct_sources = \
	btl/uct/address.c \
	btl/uct/domains.c \
	btl/uct/filter.c \
	btl/uct/filter.h \
	btl/uct/lanes.c \
	btl/uct/library.c \
	btl/uct/library.h \
	btl/uct/memory.c \
	btl/uct/offers.c \
	btl/uct/peer.c \
	btl/uct/receive.c \
	btl/uct/send.c \
	btl/uct/sleep.c \
	btl/uct/transport.c \
	btl/uct/transport.h
btl_uct_tern_btl_uct_la_SOURCES = $(uct_sources)
btl_uct_tern_btl_uct_la_CPPFLAGS = $(AM_CPPFLAGS) $(UCT_CPPFLAGS)
btl_uct_tern_btl_uct_la_LIBADD = libbtlbase.la
btl_uct_tern_btl_uct_la_LDFLAGS = -module -avoid-version $(LIBRARY_LDFLAGS)

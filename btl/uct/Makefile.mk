if HAVE_UCT
module_LTLIBRARIES += tern_btl_uct.la
endif
tern_btl_uct_la_SOURCES = \
	btl/uct/address.c \
	btl/uct/lanes.c \
	btl/uct/library.c \
	btl/uct/library.h \
	btl/uct/memory.c \
	btl/uct/peer.c \
	btl/uct/receive.c \
	btl/uct/send.c \
	btl/uct/transport.c \
	btl/uct/transport.h
tern_btl_uct_la_CPPFLAGS = $(AM_CPPFLAGS) $(UCT_CPPFLAGS)
tern_btl_uct_la_LIBADD = librcache.la
tern_btl_uct_la_LDFLAGS = -module -avoid-version $(LIBRARY_LDFLAGS)

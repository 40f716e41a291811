if HAVE_UCT
module_LTLIBRARIES += btl/uct/tern_btl_uct.la
endif
# All but the loader, which the mock of UCX replaces.
uct_core_sources = \
	btl/uct/access.c \
	btl/uct/address.c \
	btl/uct/buffers.c \
	btl/uct/channel.c \
	btl/uct/complaints.c \
	btl/uct/complaints.h \
	btl/uct/domains.c \
	btl/uct/filter.c \
	btl/uct/filter.h \
	btl/uct/lanes.c \
	btl/uct/library.h \
	btl/uct/liveness.c \
	btl/uct/memlock.c \
	btl/uct/memlock.h \
	btl/uct/offers.c \
	btl/uct/peer.c \
	btl/uct/receive.c \
	btl/uct/regions.c \
	btl/uct/send.c \
	btl/uct/sleep.c \
	btl/uct/transport.c \
	btl/uct/transport.h \
	btl/uct/variables.c \
	btl/uct/verbs.c \
	btl/uct/verbs.h
uct_sources = $(uct_core_sources) btl/uct/library.c
btl_uct_tern_btl_uct_la_SOURCES = $(uct_sources)
btl_uct_tern_btl_uct_la_CPPFLAGS = $(AM_CPPFLAGS) $(UCT_CPPFLAGS)
btl_uct_tern_btl_uct_la_LIBADD = libbtlbase.la
btl_uct_tern_btl_uct_la_LDFLAGS = -module -avoid-version $(LIBRARY_LDFLAGS)

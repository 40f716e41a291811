# What transports share. Modules cannot call into the engine, so each links its own copy.
noinst_LTLIBRARIES += libbtlbase.la
libengine_la_LIBADD = libbtlbase.la
libbtlbase_la_SOURCES = \
	btl/base/caches.h \
	btl/base/descriptors.c \
	btl/base/descriptors.h \
	btl/base/device.h \
	btl/base/environment.h \
	btl/base/forks.c \
	btl/base/forks.h \
	btl/base/grace.c \
	btl/base/grace.h \
	btl/base/mappings.c \
	btl/base/mappings.h \
	btl/base/memory_events.c \
	btl/base/memory_events.h \
	btl/base/peers.c \
	btl/base/peers.h \
	btl/base/rcache.c \
	btl/base/rcache.h \
	btl/base/secret.h \
	btl/base/segment.h \
	btl/base/sequence.h

# For modules, which cannot call into the engine.
noinst_LTLIBRARIES += librcache.la
librcache_la_SOURCES = btl/rcache/cache.c btl/rcache/watch.c btl/rcache/watch.h

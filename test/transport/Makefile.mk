# -rpath makes libtool build a shared object, although it is never installed.
check_LTLIBRARIES = test/transport/chaos/tern_btl_chaos.la
test_transport_chaos_tern_btl_chaos_la_SOURCES = test/transport/chaos/chaos.c
test_transport_chaos_tern_btl_chaos_la_LIBADD = libengine.la
test_transport_chaos_tern_btl_chaos_la_LDFLAGS = -module -avoid-version -rpath /nowhere

check_LTLIBRARIES += test/transport/pinning/tern_btl_pinning.la
test_transport_pinning_tern_btl_pinning_la_SOURCES = test/transport/pinning/pinning.c
test_transport_pinning_tern_btl_pinning_la_LIBADD = libbtlbase.la
test_transport_pinning_tern_btl_pinning_la_LDFLAGS = -module -avoid-version -rpath /nowhere

include test/transport/cuda/Makefile.mk

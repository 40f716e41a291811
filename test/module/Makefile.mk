unit_tests += test/module/unit_rcache test/module/unit_rcache_mappings
test_module_unit_rcache_LDADD = librcache.la $(CMOCKA_LIBS)
test_module_unit_rcache_mappings_LDADD = librcache.la $(CMOCKA_LIBS)

EXTRA_DIST += $(wildcard $(srcdir)/test/fuzz/*.c) test/fuzz/targets.mk

# For LD_PRELOAD. It is loaded into shells too, and runs before any sanitizer's runtime has started.
module_LTLIBRARIES += contrib/preload/libtern_heap.la
contrib_preload_libtern_heap_la_SOURCES = contrib/preload/malloc.c
contrib_preload_libtern_heap_la_CFLAGS = $(TERN_CFLAGS) -fno-builtin
contrib_preload_libtern_heap_la_LDFLAGS = -module -avoid-version -Wl,-z,initfirst -Wl,-z,now
preloaded_library = contrib/preload/libtern_heap.la
$(preloaded_library): override CFLAGS := $(filter-out -fsanitize=%,$(CFLAGS))

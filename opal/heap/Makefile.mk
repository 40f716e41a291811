libengine_la_SOURCES += \
	opal/heap/arena.c \
	opal/heap/arena.h \
	opal/heap/blocks.c \
	opal/heap/blocks.h \
	opal/heap/directory.c \
	opal/heap/directory.h \
	opal/heap/file.c \
	opal/heap/file.h \
	opal/heap/fork.c \
	opal/heap/fork.h \
	opal/heap/headroom.c \
	opal/heap/headroom.h \
	opal/heap/heap.c \
	opal/heap/heap.h \
	opal/heap/name.h \
	opal/heap/owned.c \
	opal/heap/owned.h \
	opal/heap/pages.h \
	opal/heap/preload.h \
	opal/heap/segment.c \
	opal/heap/segment.h

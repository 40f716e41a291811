libengine_la_SOURCES += \
	pml/slots/area.c \
	pml/slots/client.h \
	pml/slots/post.c \
	pml/slots/read.c \
	pml/slots/room.c \
	pml/slots/skipped.c \
	pml/slots/slots.h \
	pml/slots/state.h \
	pml/slots/watch.c

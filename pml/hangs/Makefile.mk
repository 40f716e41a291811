libengine_la_SOURCES += \
	pml/hangs/actors.c \
	pml/hangs/hangs.c \
	pml/hangs/hangs.h \
	pml/hangs/operations.c \
	pml/hangs/state.h \
	pml/hangs/threads.c \
	pml/hangs/vote.c

libengine_la_SOURCES += \
	pml/observe/actors.c \
	pml/observe/deadlock.c \
	pml/observe/hangs.c \
	pml/observe/hangs.h \
	pml/observe/hangs_state.h \
	pml/observe/inspect.c \
	pml/observe/inspect.h \
	pml/observe/memcheck.c \
	pml/observe/observer.c \
	pml/observe/observer.h \
	pml/observe/pending.c \
	pml/observe/report.c \
	pml/observe/report.h \
	pml/observe/summary.c \
	pml/observe/threads.c \
	pml/observe/trace.c \
	pml/observe/tracking.c

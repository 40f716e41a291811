libengine_la_SOURCES += \
	pml/observer/hooks.c \
	pml/observer/hooks.h \
	pml/observer/inspect.c \
	pml/observer/inspect.h \
	pml/observer/marks.c \
	pml/observer/observer.c \
	pml/observer/observer.h \
	pml/observer/report.c \
	pml/observer/report.h \
	pml/observer/summary.c \
	pml/observer/trace.c

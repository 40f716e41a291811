libengine_la_SOURCES += \
	pml/cancel/cancel.c \
	pml/cancel/cancel.h \
	pml/cancel/reuse.c \
	pml/cancel/slot.c \
	pml/cancel/state.h

libengine_la_SOURCES += \
	pml/eager/eager.c \
	pml/eager/eager.h \
	pml/eager/flow.c \
	pml/eager/receive.c \
	pml/eager/send.c \
	pml/eager/state.h

libengine_la_SOURCES += \
	bml/bml.h \
	bml/queue.c \
	bml/transports.c \
	bml/work.h

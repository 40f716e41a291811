libengine_la_SOURCES += \
	bml/backoff.c \
	bml/backoff.h \
	bml/bml.h \
	bml/board.h \
	bml/components.c \
	bml/components.h \
	bml/devices.c \
	bml/devices.h \
	bml/queue.c \
	bml/rails.c \
	bml/rails.h \
	bml/ring.h \
	bml/selection.c \
	bml/selection.h \
	bml/transports.c \
	bml/witness.c \
	bml/witness.h \
	bml/work.h

libengine_la_SOURCES += \
	pml/base/bounce.c \
	pml/base/bounce.h \
	pml/base/callbacks.c \
	pml/base/engine.h \
	pml/base/envelope.h \
	pml/base/events.h \
	pml/base/packet.c \
	pml/base/packet.h \
	pml/base/protocol.h \
	pml/base/request.h \
	pml/base/requests.c \
	pml/base/wire.h

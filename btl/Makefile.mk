libengine_la_SOURCES += \
	btl/btl.h \
	btl/components.c \
	btl/components.h \
	btl/rcache.h \
	btl/ring.c \
	btl/ring.h \
	btl/self.c \
	btl/sm/cma.c \
	btl/sm/poll.c \
	btl/sm/segment.c \
	btl/sm/segment.h \
	btl/sm/send.c \
	btl/sm/sm.c \
	btl/sm/sm.h \
	btl/sm/socket.c \
	btl/sm/socket.h

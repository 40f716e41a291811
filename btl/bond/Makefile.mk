libengine_la_SOURCES += \
	btl/bond/bond.c \
	btl/bond/bond.h \
	btl/bond/face.c \
	btl/bond/members.c \
	btl/bond/memory.c \
	btl/bond/packets.c \
	btl/bond/rails.c \
	btl/bond/state.h \
	btl/bond/status.c

libengine_la_SOURCES += \
	opal/accelerator/accelerator.h \
	opal/accelerator/allocation.c \
	opal/accelerator/allocation.h \
	opal/accelerator/context.c \
	opal/accelerator/context.h \
	opal/accelerator/driver.c \
	opal/accelerator/driver.h \
	opal/accelerator/hmm.c \
	opal/accelerator/hmm.h \
	opal/accelerator/host.c \
	opal/accelerator/host.h \
	opal/accelerator/location.c \
	opal/accelerator/location.h \
	opal/accelerator/managed.c \
	opal/accelerator/memory.c \
	opal/accelerator/ordering.c \
	opal/accelerator/pinned.c \
	opal/accelerator/pinned.h \
	opal/accelerator/sharing.c \
	opal/accelerator/sharing.h \
	opal/accelerator/work.c

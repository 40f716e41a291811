libengine_la_SOURCES += \
	opal/accelerator/accelerator.h \
	opal/accelerator/context.c \
	opal/accelerator/context.h \
	opal/accelerator/driver.c \
	opal/accelerator/driver.h \
	opal/accelerator/location.c \
	opal/accelerator/location.h \
	opal/accelerator/memory.c \
	opal/accelerator/work.c

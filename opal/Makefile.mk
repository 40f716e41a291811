libengine_la_SOURCES += \
	opal/clock.h \
	opal/compiler.h \
	opal/copy.h \
	opal/exchange.h \
	opal/job.h \
	opal/list.h \
	opal/lock.c \
	opal/lock.h \
	opal/param.h \
	opal/pool.c \
	opal/pool.h \
	opal/status.c \
	opal/status.h

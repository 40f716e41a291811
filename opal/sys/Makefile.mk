libengine_la_SOURCES += \
	opal/sys/barrier.h \
	opal/sys/biased_lock.c \
	opal/sys/biased_lock.h \
	opal/sys/clock.h \
	opal/sys/cpus.c \
	opal/sys/cpus.h \
	opal/sys/domain.c \
	opal/sys/domain.h \
	opal/sys/fpu.h \
	opal/sys/launcher.c \
	opal/sys/launcher.h \
	opal/sys/local_socket.c \
	opal/sys/local_socket.h \
	opal/sys/lock.c \
	opal/sys/lock.h \
	opal/sys/memcheck.h \
	opal/sys/process.h \
	opal/sys/resource.c \
	opal/sys/resource.h \
	opal/sys/sysfs.c \
	opal/sys/sysfs.h \
	opal/sys/thread.c \
	opal/sys/thread.h \
	opal/sys/uncached.h \
	opal/sys/watchdog.c \
	opal/sys/watchdog.h

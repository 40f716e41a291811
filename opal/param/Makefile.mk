AM_CPPFLAGS += -DTERN_SYSCONF_DIR='"$(sysconfdir)"'

libengine_la_SOURCES += \
	opal/param/file.c \
	opal/param/file.h \
	opal/param/names.c \
	opal/param/names.h \
	opal/param/param.c \
	opal/param/param.h \
	opal/param/sources.c \
	opal/param/sources.h \
	opal/param/value.c \
	opal/param/value.h

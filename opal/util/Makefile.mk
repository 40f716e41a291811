libengine_la_SOURCES += \
	opal/util/batches.c \
	opal/util/batches.h \
	opal/util/compiler.h \
	opal/util/copy.h \
	opal/util/escape.c \
	opal/util/escape.h \
	opal/util/estimator.c \
	opal/util/estimator.h \
	opal/util/ids.c \
	opal/util/ids.h \
	opal/util/list.h \
	opal/util/names.h \
	opal/util/output.c \
	opal/util/output.h \
	opal/util/pool.c \
	opal/util/pool.h \
	opal/util/prefix.h \
	opal/util/spans.c \
	opal/util/spans.h \
	opal/util/status.c \
	opal/util/status.h \
	opal/util/text_file.c \
	opal/util/text_file.h

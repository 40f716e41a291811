libengine_la_SOURCES += \
	bml/work.h

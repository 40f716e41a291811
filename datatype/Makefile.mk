libengine_la_SOURCES += \
	datatype/convertor.h

libengine_la_SOURCES += \
	pml/observer/observer.c \
	pml/observer/observer.h

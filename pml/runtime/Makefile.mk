libengine_la_SOURCES += \
	pml/runtime/environment.c \
	pml/runtime/open.c \
	pml/runtime/users.c \
	pml/runtime/users.h

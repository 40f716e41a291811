libengine_la_SOURCES += \
	pml/staging/chunk.h \
	pml/staging/inbound.c \
	pml/staging/outbound.c \
	pml/staging/staging.c \
	pml/staging/staging.h

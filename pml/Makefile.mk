libengine_la_SOURCES += \
	pml/collectives.c \
	pml/collectives.h \
	pml/completion.c \
	pml/hosts.c \
	pml/jobs.c \
	pml/jobs.h \
	pml/liveness.c \
	pml/liveness.h \
	pml/pml.h \
	pml/probe.c \
	pml/probe.h \
	pml/receive.c \
	pml/send.c

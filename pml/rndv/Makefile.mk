libengine_la_SOURCES += \
	pml/rndv/buffered.c \
	pml/rndv/buffered.h \
	pml/rndv/claim.h \
	pml/rndv/cts.c \
	pml/rndv/get.c \
	pml/rndv/period.c \
	pml/rndv/period.h \
	pml/rndv/piece.c \
	pml/rndv/plan.c \
	pml/rndv/prefix.c \
	pml/rndv/prefix.h \
	pml/rndv/receive.c \
	pml/rndv/receive.h \
	pml/rndv/registration.c \
	pml/rndv/registration.h \
	pml/rndv/rndv.c \
	pml/rndv/rndv.h \
	pml/rndv/send.c \
	pml/rndv/send.h \
	pml/rndv/serve.c \
	pml/rndv/staging.c \
	pml/rndv/staging.h \
	pml/rndv/staging_pinned.c \
	pml/rndv/staging_pinned.h \
	pml/rndv/staging_receive.c \
	pml/rndv/staging_send.c \
	pml/rndv/state.h

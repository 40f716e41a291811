libengine_la_SOURCES += \
	pml/match/index.c \
	pml/match/index.h \
	pml/match/match.h \
	pml/match/matcher.c \
	pml/match/matcher.h \
	pml/match/posted.c \
	pml/match/state.h \
	pml/match/unexpected.c

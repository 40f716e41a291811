libengine_la_SOURCES += \
	pml/index.h \
	pml/match.h \
	pml/pml.h \
	pml/request.h

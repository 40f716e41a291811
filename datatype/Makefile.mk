libengine_la_SOURCES += \
	datatype/convertor.c \
	datatype/convertor.h \
	datatype/copy.c \
	datatype/description.c \
	datatype/description.h \
	datatype/device.c \
	datatype/device.h \
	datatype/device_kernels.h \
	datatype/device_upload.c \
	datatype/external.c \
	datatype/external.h \
	datatype/index.h \
	datatype/kernels.c \
	datatype/kernels.h \
	datatype/kernels_x86.c \
	datatype/layout.c \
	datatype/layout.h \
	datatype/list.c \
	datatype/loops.h \
	datatype/moves.c \
	datatype/moves.h \
	datatype/plan.c \
	datatype/plan.h \
	datatype/segments.c \
	datatype/view.c \
	datatype/view.h

unrolled_objects += datatype/kernels.lo datatype/kernels_x86.lo datatype/moves.lo

# The PTX is kept in the repository, so that a build without the CUDA toolkit has the kernels too.
datatype/device_kernels.inc: $(srcdir)/datatype/device_kernels.ptx
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed -e 's/["\\]/\\&/g' -e 's/.*/"&\\n"/' $< >$@
BUILT_SOURCES += datatype/device_kernels.inc
CLEANFILES += datatype/device_kernels.inc
EXTRA_DIST += datatype/device_kernels.cu datatype/device_kernels.ptx
.PHONY: update-ptx
update-ptx:
	NVCC='$(NVCC)' $(srcdir)/contrib/make-ptx >device_kernels.new
	mv device_kernels.new $(srcdir)/datatype/device_kernels.ptx

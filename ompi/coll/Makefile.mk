libmpi_abi_la_SOURCES += \
	ompi/coll/algorithms.h \
	ompi/coll/alltoall.c \
	ompi/coll/bcast.c \
	ompi/coll/binomial.c \
	ompi/coll/blocks.c \
	ompi/coll/blocks.h \
	ompi/coll/bruck.c \
	ompi/coll/calls.c \
	ompi/coll/chunks.c \
	ompi/coll/chunks.h \
	ompi/coll/coll.c \
	ompi/coll/coll.h \
	ompi/coll/gather.c \
	ompi/coll/halving.c \
	ompi/coll/kernels.c \
	ompi/coll/kernels.h \
	ompi/coll/op.c \
	ompi/coll/op.h \
	ompi/coll/operands.c \
	ompi/coll/operands.h \
	ompi/coll/reduce.c \
	ompi/coll/reduce_scatter.c \
	ompi/coll/scan.c \
	ompi/coll/schedule.c \
	ompi/coll/schedule.h \
	ompi/coll/scratch.c \
	ompi/coll/scratch.h \
	ompi/coll/tag.c \
	ompi/coll/tag.h
unrolled_objects += ompi/coll/kernels.lo

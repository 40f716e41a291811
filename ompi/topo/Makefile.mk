libmpi_abi_la_SOURCES += \
	ompi/topo/cartesian.c \
	ompi/topo/dimensions.c \
	ompi/topo/distributed_graph.c \
	ompi/topo/graph.c \
	ompi/topo/topo.c \
	ompi/topo/topo.h

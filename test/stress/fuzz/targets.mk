# Builds the fuzz targets in the current directory; check-fuzz runs this. They need clang and its
# coverage marks, so they share no objects with the main build.
source := $(abspath $(dir $(lastword $(MAKEFILE_LIST)))../../..)
vpath %.c $(source)
objects = $(patsubst $(source)/%.c,%.o,$(wildcard $(addprefix $(source)/,$(1))))

OPTIMISE = -O0
SANITIZE = -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all

common = test/stress/fuzz/fuzz.o \
	$(filter-out opal/util/output.o,$(call objects,opal/util/*.c opal/sys/*.c opal/param/*.c))
# The engine names these, but the cable is its only transport.
unreached = $(call objects,opal/accelerator/*.c opal/heap/*.c btl/self.c btl/ring.c btl/sm/*.c \
	btl/cuda/*.c)
engine: $(filter-out bml/components.o bml/host_tree.o,$(call objects,pml/*.c pml/*/*.c bml/*.c \
	btl/bond/*.c datatype/*.c opal/job/host_table.c opal/job/modex.c \
	test/stress/fuzz/cable.c)) $(unreached)
engine tcp: $(call objects,btl/base/*.c btl/tcp/*.c)
engine: LINK = -Wl,--wrap=heap_allocate
tcp: LINK = -no-pie -Wl,--wrap=tcp_ports_open,--wrap=tcp_dial_advance
# These two take only the parser, which never calls what is left unresolved.
ofi: btl/ofi/receive.o btl/ofi/peers.o
uct: btl/uct/receive.o btl/uct/send.o
ofi uct: btl/base/peers.o
ofi uct: LINK = -no-pie -Wl,--unresolved-symbols=ignore-all

# These would take longer to build than all the rest. The guard bytes watch them.
datatype/kernels.o datatype/kernels_x86.o $(unreached): SANITIZE =

# For its rule that embeds the PTX.
srcdir = $(source)
MKDIR_P = mkdir -p
include $(source)/datatype/Makefile.mk
datatype/device.o: datatype/device_kernels.inc

engine tcp ofi uct: %: test/stress/fuzz/%.o $(common)
	clang $(SANITIZE) -fsanitize=fuzzer $(LINK) $^ -lm -o $@

%.o: %.c
	mkdir -p $(@D)
	clang -std=c11 -D_GNU_SOURCE -I$(source) -I. -gline-tables-only $(OPTIMISE) $(SANITIZE) \
		-MMD -MP -c $< -o $@

-include $(wildcard */*.d */*/*.d */*/*/*.d)

# The test programs, for both builds. They need gpu_mpicc, and what driver.mk needs. They are
# linked with the stand-in but not bound to it: LD_LIBRARY_PATH chooses the driver.
gpu_programs = $(addprefix test/transport/cuda/,standin messages loopback collectives conduct \
	failures given_up sharing restraint host eager staged pools windows)
gpu_support = test/transport/cuda/gpu.gpu.o test/transport/cuda/buffer.gpu.o \
	test/transport/cuda/pair.gpu.o test/transport/cuda/hold.gpu.o test/support/harness.gpu.o

%.gpu.o: %.c $(wildcard $(srcdir)/test/transport/cuda/*.h) $(srcdir)/test/support/harness.h
	$(AM_V_CC)mkdir -p $(@D) && $(gpu_mpicc) $(CUDA_CFLAGS) -D_GNU_SOURCE -I$(srcdir) -c $< -o $@
$(gpu_programs): %: %.gpu.o $(gpu_support) $(standin)
	$(AM_V_CCLD)$(gpu_mpicc) $(LDFLAGS) $^ $(gpu_mpi_libraries) -ldl -o $@
test/transport/cuda/late: test/transport/cuda/late.gpu.o test/support/harness.gpu.o
	$(AM_V_CCLD)$(gpu_mpicc) $(LDFLAGS) $^ $(gpu_mpi_libraries) -ldl -o $@
test/transport/cuda/tern_btl_adapter.so: test/transport/cuda/adapter.c $(srcdir)/btl/btl.h $(standin)
	$(AM_V_CCLD)$(CC) $(TERN_CFLAGS) $(CFLAGS) $(CUDA_CFLAGS) -D_GNU_SOURCE -I$(srcdir) -fPIC -shared \
		$(LDFLAGS) $< $(standin) -o $@

.PHONY: gpu-programs
gpu-programs: $(gpu_programs) test/transport/cuda/late test/transport/cuda/tern_btl_adapter.so

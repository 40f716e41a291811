include test/cuda/driver/driver.mk
include test/cuda/programs.mk
gpu_mpicc = $(installed_mpicc)

CLEANFILES += $(standin) $(gpu_programs) test/cuda/late $(gpu_support) test/cuda/*.gpu.o \
	test/cuda/tern_btl_adapter.so test/cuda/driver/*.o
EXTRA_DIST += $(standin_files) $(wildcard $(srcdir)/test/cuda/*.c $(srcdir)/test/cuda/runtime/*.h \
	$(srcdir)/examples/*.cu) \
	test/cuda/bare.mk test/cuda/on-gpu test/cuda/suite

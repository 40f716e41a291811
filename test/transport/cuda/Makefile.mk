include test/transport/cuda/driver/driver.mk
include test/transport/cuda/programs.mk
gpu_mpicc = $(installed_mpicc)

CLEANFILES += $(standin) $(gpu_programs) $(gpu_support) \
	$(addprefix test/transport/cuda/,late *.gpu.o tern_btl_adapter.so driver/*.o)

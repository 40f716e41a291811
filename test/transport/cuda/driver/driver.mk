# The stand-in, for both builds. It needs srcdir, CC, CFLAGS, LDFLAGS, TERN_CFLAGS and CUDA_CFLAGS.
standin = test/transport/cuda/driver/libcuda.so.1
standin_files = $(wildcard $(srcdir)/test/transport/cuda/driver/*.[ch])
standin_kernel_flags = -std=c11 -O2 -g -fPIC -fvisibility=hidden -fno-strict-aliasing -I$(srcdir)

test/transport/cuda/driver/device.o: $(standin_files) $(wildcard $(srcdir)/datatype/device_kernels.*) \
		$(srcdir)/datatype/index.h
	$(AM_V_CC)mkdir -p $(@D) && \
	$(CC) $(standin_kernel_flags) -fsanitize=thread,alignment \
		-c $(srcdir)/test/transport/cuda/driver/kernels.c -o $(@D)/kernels.o && \
	$(CC) $(standin_kernel_flags) -c $(srcdir)/test/transport/cuda/driver/kernel_hooks.c -o $(@D)/hooks.o && \
	ld -r $(@D)/kernels.o $(@D)/hooks.o -o $@ && objcopy -w -L '__tsan_*' -L '__ubsan_*' $@

$(standin): test/transport/cuda/driver/device.o $(standin_files)
	$(AM_V_CCLD)$(CC) $(TERN_CFLAGS) $(CFLAGS) $(CUDA_CFLAGS) -D_GNU_SOURCE -I$(srcdir) -fPIC -shared \
		-Wl,-soname,libcuda.so.1 -Wl,-Bsymbolic $(LDFLAGS) $< \
		$(filter-out %/kernels.c %/kernel_hooks.c %.h,$(standin_files)) -o $@

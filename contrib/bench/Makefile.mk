# The source is installed too, to be built against any other MPI.
bin_PROGRAMS += contrib/bench/tern_bench
contrib_bench_tern_bench_LDADD = libmpi_abi.la
contrib_bench_tern_bench_LDFLAGS = -Wl,--enable-new-dtags
pkgdata_DATA = contrib/bench/tern_bench.c
EXTRA_DIST += $(addprefix contrib/bench/,busy busy.c \
	compare curves.py dune gpu gpu.cu heap heap.c hosts hosts.c idle idle.c io io.c \
	io_overlap.c libraries.py pack.c providers providers.c rails wide wide.c yardstick)

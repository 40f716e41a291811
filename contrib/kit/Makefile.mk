# What a transport needs in order to be built outside the tree.
kitdir = $(includedir)/tern
nobase_kit_HEADERS = btl/btl.h opal/util/compiler.h opal/job/exchange.h opal/param/param.h opal/util/status.h

kitconfigdir = $(pkgconfigdir)
kitconfig_DATA = generated/tern-btl.pc
generated/tern-btl.pc: contrib/kit/tern-btl.pc.in Makefile
	$(call fill_in)

CLEANFILES += $(kitconfig_DATA)
EXTRA_DIST += contrib/kit/tern-btl.pc.in examples/transport/Makefile examples/transport/unix.c

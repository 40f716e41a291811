# The unit test runs these on a mock provider.
ofi_core_sources = \
	btl/ofi/abi.h \
	btl/ofi/access.c \
	btl/ofi/buffers.c \
	btl/ofi/choice.c \
	btl/ofi/choice.h \
	btl/ofi/component.c \
	btl/ofi/devices.c \
	btl/ofi/fabric.c \
	btl/ofi/fabric.h \
	btl/ofi/library.h \
	btl/ofi/machine.h \
	btl/ofi/ofi.h \
	btl/ofi/peers.c \
	btl/ofi/progress.c \
	btl/ofi/provider.c \
	btl/ofi/provider.h \
	btl/ofi/receive.c \
	btl/ofi/registration.c \
	btl/ofi/send.c \
	btl/ofi/start.c \
	btl/ofi/tuning.c \
	btl/ofi/tuning.h \
	btl/ofi/wire.h

if HAVE_OFI
module_LTLIBRARIES += btl/ofi/tern_btl_ofi.la
btl_ofi_tern_btl_ofi_la_SOURCES = $(ofi_core_sources) btl/ofi/library.c btl/ofi/machine.c
btl_ofi_tern_btl_ofi_la_CPPFLAGS = $(AM_CPPFLAGS) $(OFI_CFLAGS)
btl_ofi_tern_btl_ofi_la_LIBADD = libbtlbase.la
btl_ofi_tern_btl_ofi_la_LDFLAGS = -module -avoid-version $(LIBRARY_LDFLAGS)
endif

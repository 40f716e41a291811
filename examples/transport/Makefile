# Needs PKG_CONFIG_PATH to hold Tern's lib/pkgconfig.
CFLAGS ?= -O2 -Wall -Wextra

tern_btl_unix.so: unix.c
	$(CC) -std=c11 -D_GNU_SOURCE $(CFLAGS) $$(pkg-config --cflags tern-btl) \
		-shared -fPIC -fvisibility=hidden $< -o $@

.PHONY: install
install: tern_btl_unix.so
	install -D -t "$(DESTDIR)$$(pkg-config --variable=moduledir tern-btl)" $<

/* The engine's side of the transports' registration caches: see btl/base/caches.h. */
#ifndef TERN_BML_PINNING_H
#define TERN_BML_PINNING_H

#include "btl/base/caches.h"

/* Before the transports open. Until the second call, the GPU's driver is not looked for: a network
 * library's own loading would be taken for the program's. */
void pinning_open(struct btl_caches *caches);
void pinning_heed_driver(struct btl_caches *caches);

/* Unpins memory that has been freed. */
void pinning_tidy(struct btl_caches *caches);

enum { PINNING_TEXT_MAX = 160 };

/* How the transport registers memory, and why; "" if that costs nothing. */
const char *pinning_describe(const struct btl *btl, char text[PINNING_TEXT_MAX]);

#endif

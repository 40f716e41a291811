/* What each process publishes of its transports, and looking that up. Here a process is a rank
 * of the mesh. */
#ifndef TERN_BML_MODEX_H
#define TERN_BML_MODEX_H

#include "bml/bml.h"
#include "bml/pairing.h"

/* Both ends add their two costs, so they choose alike. */
struct modex_entry {
    double cost;
    struct pairing_end adapters;
    size_t address_bytes; /* 0 if the process published none */
    unsigned char address[BTL_ADDRESS_MAX];
};

/* Before the fence. */
enum tern_status modex_publish(const struct bml_mesh *mesh);

/* This process's own entry, or else an empty one. */
void modex_assume(const struct btl *btl, uint32_t process, struct modex_entry *entry);

/* The process's entry for the first of its transports of that name. It waits for the launcher. */
enum tern_status modex_look_up(const struct btl *btl, uint32_t process, struct modex_entry *entry);

/* Pairs the transport's adapters with those of the process's entry, as the rails of a plan. */
void modex_pair(const struct btl *btl, uint32_t process, const struct modex_entry *entry,
                struct bond_plan *plan);

/* For an adapter's transport, the address is that of the one which it is paired with. */
btl_address_of modex_address_of;

/* Why the process has not opened RDMA, though it has a device. False if it does not say. */
bool modex_find_excuse(const struct bml_mesh *mesh, uint32_t process, char excuse[STATUS_TEXT_MAX]);

#endif

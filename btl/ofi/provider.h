/* Choosing one of libfabric's providers, and one of its domains. */
#ifndef TERN_BTL_OFI_PROVIDER_H
#define TERN_BTL_OFI_PROVIDER_H

#include "btl/ofi/library.h"

/* Names separated by commas. Where `include` has any, `exclude` does not count. */
struct ofi_filter {
    const char *include, *exclude;
};

enum ofi_devices { OFI_DEVICES_IF_USED, OFI_DEVICES_ALWAYS, OFI_DEVICES_NEVER };

struct ofi_preferences {
    struct ofi_filter providers, domains;
    bool forces_registration;
    enum ofi_devices devices;
};

enum ofi_medium { OFI_HARDWARE, OFI_SOCKETS, OFI_SHARED_MEMORY };

enum ofi_medium ofi_medium_of(const struct fi_info *info);

/* Whether removing a peer's address closes the connection to it. */
bool ofi_can_disconnect(const struct fi_info *info);

/* libfabric cannot cancel a read or a write. So they are used only where closing the connection, or
 * the registration, stops one that is under way. */
bool ofi_may_read(const struct fi_info *info);
bool ofi_may_write(const struct fi_info *info);

/* The caller frees `*chosen`. It has FI_HMEM only if it is to be given a GPU's memory. */
enum tern_status ofi_choose(const struct btl_host *host, const struct ofi_library *library,
                            const struct ofi_preferences *preferences, struct fi_info **chosen);

#endif

/* Choosing the provider that suits the adapters, and letting the engine choose among its domains.
 */
#ifndef TERN_BTL_OFI_CHOICE_H
#define TERN_BTL_OFI_CHOICE_H

#include "btl/ofi/provider.h"

/* Names separated by commas. Where `include` has any, `exclude` does not count. */
struct ofi_filter {
    const char *include, *exclude;
};

enum ofi_devices { OFI_DEVICES_IF_USED, OFI_DEVICES_ALWAYS, OFI_DEVICES_NEVER };

struct ofi_preferences {
    struct ofi_filter providers, domains;
    bool forces_registration;
    bool caches; /* registrations may be kept */
    enum ofi_devices devices;
};

/* By the parameters and FI_PROVIDER. */
bool ofi_allows_provider(const struct ofi_preferences *preferences, const char *name);

/* The caller frees `*chosen`. It has FI_HMEM only if it is to be given a GPU's memory. */
enum tern_status ofi_choose(struct btl_host *host, const struct ofi_library *library,
                            const struct ofi_preferences *preferences, struct fi_info **chosen);

#endif

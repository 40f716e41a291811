#include "opal/sys/host.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Hosts may share a name, and containers a kernel. */
uint64_t host_identity(void)
{
    struct {
        char name[HOST_NAME_MAX + 8], boot[64];
        uint64_t network, user;
    } facts = {.user = geteuid()};
    gethostname(facts.name, sizeof facts.name);
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (file && !fgets(facts.boot, sizeof facts.boot, file))
        *facts.boot = '\0';
    if (file)
        fclose(file);
    struct stat space = {0};
    stat("/proc/self/ns/net", &space);
    facts.network = space.st_ino;

    uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */
    for (size_t i = 0; i < sizeof facts; i++)
        hash = (hash ^ ((const unsigned char *)&facts)[i]) * 0x100000001b3;
    return hash;
}

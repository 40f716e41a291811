/* Which processes share a host. */
#include "pml/base/engine.h"
#include "pml/pml.h"

enum tern_status pml_hosts(struct pml *engine, const uint32_t **hosts)
{
    struct host_table *table = &engine->bml.processes.hosts;
    enum tern_status status;
    do { /* other threads get the engine between the look-ups, and may share them */
        pml_lock(engine);
        status = host_table_advance(table, engine->bml.host.exchange);
        *hosts = status == TERN_OK ? table->leaders : NULL;
        pml_unlock(engine);
    } while (status == TERN_PENDING);
    return status;
}

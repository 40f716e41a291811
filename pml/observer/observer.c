#include "pml/observer/observer.h"

const struct param_table observer_params;

enum tern_status observer_open(struct pml *engine)
{
    (void)engine;
    return TERN_OK;
}

void observer_close(struct pml *engine)
{
    (void)engine;
}

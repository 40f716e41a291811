#include "pml/hangs/hangs.h"

const struct param_table hangs_params;

enum tern_status hangs_open(struct pml *engine)
{
    (void)engine;
    return TERN_OK;
}

void hangs_close(struct pml *engine)
{
    (void)engine;
}

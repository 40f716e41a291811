#include "ompi/mpit/attach.h"

int mpit_attach(void)
{
    return 0;
}

void mpit_begin_finalize(void)
{
}

void mpit_detach(void)
{
}

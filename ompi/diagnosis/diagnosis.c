#include "ompi/diagnosis/diagnosis.h"

atomic_int diagnosis_outside_work;

void diagnosis_begin_init(void)
{
}

int diagnosis_open(void)
{
    return 0;
}

void diagnosis_begin_finalize(void)
{
}

void diagnosis_close(void)
{
}

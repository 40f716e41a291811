/* The parameter tables, in each of tern_info's forms. */
#ifndef TERN_OMPI_TOOLS_INFO_PARAMETERS_H
#define TERN_OMPI_TOOLS_INFO_PARAMETERS_H

#include <stdbool.h>

enum form { FORM_TEXT, FORM_JSON, FORM_MARKDOWN, FORM_VALUE };

/* Those whose names hold `filter`; for FORM_VALUE, the one of that name. Returns false, having
 * said why, if there is none, or MPI_Init would refuse a value or a file. */
bool parameters_print(const char *filter, enum form form);

#endif

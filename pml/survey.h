/* For tools, which may include nothing below this layer: which transports work here. */
#ifndef TERN_PML_SURVEY_H
#define TERN_PML_SURVEY_H

#include "bml/survey.h"

#endif

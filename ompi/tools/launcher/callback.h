/* Giving a new socket to a rank whose wrapper has closed the first: see WIRE_CALL_SIGNAL. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_CALLBACK_H
#define TERN_OMPI_TOOLS_LAUNCHER_CALLBACK_H

#include "ompi/tools/launcher/launch.h"

/* `value` came with the signal. A call that makes no sense is ignored. */
void callback_answer(struct launch *launch, pid_t caller, uint64_t value);

#endif

#include "ompi/core/state.h"

struct runtime runtime;

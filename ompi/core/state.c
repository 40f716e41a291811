#include "ompi/core/state.h"

struct runtime runtime;
enum tern_status (*replace_coll_rules)(enum collective_kind collective, const char *text);

/* With HMM, a GPU's kernels use ordinary host memory. NVIDIA's driver then fails their access to
 * any mapping that a userfaultfd watches, and with it the whole context. Any thread may call. */
#ifndef TERN_OPAL_ACCELERATOR_HMM_H
#define TERN_OPAL_ACCELERATOR_HMM_H

#include <stdbool.h>

/* Whether the program could come to use HMM, by the kernel's files: it may start CUDA and a kernel
 * between two MPI calls. `root` is a prefix for their paths; only tests pass other than "". */
bool accelerator_hmm_is_possible(const char *root);

/* The driver's own answer once the program has started that, and until then `is_possible`. */
bool accelerator_uses_hmm(bool is_possible);

#endif

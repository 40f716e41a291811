/* Tern's extensions to MPI. */
#ifndef TERN_MPI_EXT_H
#define TERN_MPI_EXT_H

#ifdef __cplusplus
extern "C" {
#endif

/* Every build can take CUDA's memory. */
#define MPIX_CUDA_AWARE_SUPPORT 1

/* 1 if it can in this process: there is a driver and a GPU, and the parameter `accelerator` allows
 * it. It may be called at any time. It initialises the driver, but makes no context. */
int MPIX_Query_cuda_support(void);

#ifdef __cplusplus
}
#endif

#endif

/* Enough of CUDA's runtime library for a C++ compiler to build the example and the benchmark for
 * the stand-in. check-toolkit rewrites KERNEL<<<...>>> as launcher(KERNEL, ...). */
#ifndef TEST_TRANSPORT_CUDA_RUNTIME_CUDA_RUNTIME_H
#define TEST_TRANSPORT_CUDA_RUNTIME_CUDA_RUNTIME_H

#include "test/transport/cuda/driver/standin.h"

#include <cuda.h>

#define __global__
#define __device__
#define threadIdx standin_place(0)
#define blockIdx standin_place(1)
#define blockDim standin_place(2)

#define cudaError_t CUresult
#define cudaStream_t CUstream
#define cudaSuccess CUDA_SUCCESS
#define cudaStreamNonBlocking CU_STREAM_NON_BLOCKING
#define cudaStreamCreateWithFlags cuStreamCreate
#define cudaStreamSynchronize cuStreamSynchronize
#define cudaDeviceSynchronize cuCtxSynchronize
#define cudaDeviceCanAccessPeer cuDeviceCanAccessPeer
#define cudaDeviceEnablePeerAccess(device, flags) CUDA_SUCCESS
#define cudaFreeHost cuMemFreeHost
#define cudaFree(memory) cuMemFree((CUdeviceptr)(memory))
#define cudaMalloc(result, size) cuMemAlloc((CUdeviceptr *)(result), size)
#define cudaMallocHost(result, size) cuMemHostAlloc((void **)(result), size, 0)
#define cudaMemsetAsync(to, value, size) cuMemsetD8Async((CUdeviceptr)(to), value, size, nullptr)
#define cudaMemcpyAsync(to, from, size, kind, stream)                                              \
    cuMemcpyAsync((CUdeviceptr)(to), (CUdeviceptr)(from), size, stream)
#define cudaGetLastError() launch_error
#define atomicAdd(sum, term) (*(sum) += (term))

static CUresult launch_error;

inline const char *cudaGetErrorString(CUresult error)
{
    const char *text = nullptr;
    cuGetErrorString(error, &text);
    return text;
}

inline CUresult cudaGetDeviceCount(int *count)
{
    const CUresult error = cuInit(0);
    return error ? error : cuDeviceGetCount(count);
}

inline CUresult cudaSetDevice(int device)
{
    CUcontext context = nullptr;
    const CUresult error = cuDevicePrimaryCtxRetain(&context, device);
    return error ? error : cuCtxSetCurrent(context);
}

/* A kernel reaches the allocations that its arguments point into. */
template <class T> void expose(const T &)
{
}

template <class T> void expose(T *pointer)
{
    standin_access(pointer, 1);
}

template <class Kernel>
auto launcher(Kernel kernel, unsigned blocks, unsigned threads, int = 0, CUstream stream = nullptr)
{
    return [=](auto... arguments) {
        const auto body = [=] { (expose(arguments), ...), kernel(arguments...); };
        const auto thread = [](const void *copy) { (*static_cast<decltype(&body)>(copy))(); };
        launch_error =
            (CUresult)standin_launch(thread, &body, sizeof body, blocks, threads, stream);
    };
}

#endif

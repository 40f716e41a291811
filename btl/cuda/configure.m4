# Tern declares the driver's interface itself and carries its kernels as PTX. Only the tests, the
# GPU benchmark and `make update-ptx` need the toolkit.
AC_ARG_VAR([NVCC], [the CUDA compiler, for the GPU tests])
AC_PATH_PROG([NVCC], [nvcc], [], [$PATH:/usr/local/cuda/bin])
have_cuda_h=no
AS_IF([test -n "$NVCC"],
      [cuda_include=$(dirname "$(readlink -f "$NVCC")")/../include
       AS_IF([test -f "$cuda_include/cuda.h"],
             [have_cuda_h=yes CUDA_CFLAGS="-isystem $cuda_include"],
             [AC_CHECK_HEADER([cuda.h], [have_cuda_h=yes])])])
AC_SUBST([CUDA_CFLAGS])
AM_CONDITIONAL([HAVE_CUDA_H], [test "$have_cuda_h" = yes])

/* A thread's floating-point modes: rounding, flushing to zero, and traps. <fenv.h> would need libm,
 * and takes ten times as long. */
#ifndef TERN_OPAL_SYS_FPU_H
#define TERN_OPAL_SYS_FPU_H

#include <stdint.h>

#if defined(__x86_64__)

enum { FPU_SSE_FLAGS = 0x3f }; /* the exceptions that have occurred, which are no mode */

static inline uint64_t fpu_modes(void)
{
    uint16_t x87;
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    return (uint64_t)x87 << 32 | (__builtin_ia32_stmxcsr() & ~(uint32_t)FPU_SSE_FLAGS);
}

/* An old x87 exception would trap as soon as it is unmasked. */
static inline void fpu_set_modes(uint64_t modes)
{
    uint16_t x87 = (uint16_t)(modes >> 32);
    __asm__ volatile("fnclex; fldcw %0" : : "m"(x87) : "memory");
    __builtin_ia32_ldmxcsr((uint32_t)modes);
}

#elif defined(__aarch64__)

static inline uint64_t fpu_modes(void)
{
    uint64_t modes;
    __asm__ volatile("mrs %0, fpcr" : "=r"(modes));
    return modes;
}

static inline void fpu_set_modes(uint64_t modes)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(modes) : "memory");
}

#else /* a thread keeps the modes of the one that started it */

static inline uint64_t fpu_modes(void)
{
    return 0;
}

static inline void fpu_set_modes(uint64_t modes)
{
    (void)modes;
}

#endif
#endif

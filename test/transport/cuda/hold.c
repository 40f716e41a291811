/* A kernel that runs until the host lets it end. */
#include "test/transport/cuda/gpu.h"

#include "test/transport/cuda/driver/standin.h"

/* They are absent from a real driver. */
#pragma weak standin_hold
#pragma weak standin_release

enum state { HELD, RELEASED, TIMED_OUT };

/* Polls its word while that is HELD, and after 20 seconds sets it to TIMED_OUT. */
static const char ptx[] = ".version 6.0\n"
                          ".target sm_50\n"
                          ".address_size 64\n"
                          ".visible .entry hold(.param .u64 argument) {\n"
                          "    .reg .u64 word, deadline, now;\n"
                          "    .reg .u32 state;\n"
                          "    .reg .pred yes;\n"
                          "    ld.param.u64 word, [argument];\n"
                          "    mov.u64 deadline, %globaltimer;\n"
                          "    add.u64 deadline, deadline, 20000000000;\n"
                          "again:\n"
                          "    ld.volatile.u32 state, [word];\n"
                          "    setp.ne.u32 yes, state, 0;\n"
                          "    @yes ret;\n"
                          "    mov.u64 now, %globaltimer;\n"
                          "    setp.lt.u64 yes, now, deadline;\n"
                          "    @yes bra again;\n"
                          "    st.volatile.u32 [word], 2;\n"
                          "    ret;\n"
                          "}\n";

static volatile unsigned *state;
static CUmodule module;

void gpu_hold(void)
{
    if (gpu_is_standin()) {
        CU(standin_hold(NULL));
        return;
    }
    CUfunction kernel = NULL;
    state = gpu_allocate(PINNED, sizeof *state);
    *state = HELD;
    CU(cuModuleLoadData(&module, ptx));
    CU(cuModuleGetFunction(&kernel, module, "hold"));
    CU(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){(void *)&state}, NULL));
}

void gpu_release(void)
{
    if (gpu_is_standin()) {
        standin_release();
        return;
    }
    CHECK(*state != TIMED_OUT, "a call waited for the program's kernel");
    *state = RELEASED;
    CU(cuStreamSynchronize(NULL));
    CU(cuModuleUnload(module));
    gpu_free(PINNED, (void *)state, sizeof *state);
}

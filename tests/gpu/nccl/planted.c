/* Stands in front of the real NCCL, which it is linked to, and plants the fault that PLANTED names in rank 1. */
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int ncclCommUserRank(void* communicator, int* rank);
int cuMemsetD8Async(uintptr_t address, unsigned char value, size_t count, void* stream);

typedef int all_gather(const void* input, void* output, size_t count, int type, void* communicator, void* stream);

int ncclAllGather(const void* input, void* output, size_t count, int type, void* communicator, void* stream) {
    enum { WRONG_ELEMENT = 12345 };
    all_gather* real = (all_gather*)dlsym(RTLD_NEXT, "ncclAllGather");
    static int calls;
    int rank = 0;

    ncclCommUserRank(communicator, &rank);
    const char* fault = rank == 1 && ++calls == 2 ? getenv("PLANTED") ?: "" : "";
    if (!strcmp(fault, "kill") || !strcmp(fault, "stop")) {
        kill(getpid(), !strcmp(fault, "kill") ? SIGKILL : SIGSTOP);
    }
    while (!strcmp(fault, "hang")) {
        pause();
    }
    const int result = real(input, output, count, type, communicator, stream);
    if (!strcmp(fault, "element")) {
        cuMemsetD8Async((uintptr_t)output + WRONG_ELEMENT * sizeof(uint64_t), 0, sizeof(uint64_t), stream);
    }
    return result;
}

typedef int all_reduce(const void* input, void* output, size_t count, int type, int reduction, void* communicator,
                       void* stream);

/* The first all-reduce of 4 MiB is as slow as one that connects a second algorithm in a large job. */
int ncclAllReduce(const void* input, void* output, size_t count, int type, int reduction, void* communicator,
                  void* stream) {
    all_reduce* real = (all_reduce*)dlsym(RTLD_NEXT, "ncclAllReduce");
    static int calls;

    if (count * sizeof(uint64_t) == 4 << 20 && ++calls == 1 && !strcmp(getenv("PLANTED") ?: "", "slow")) {
        usleep(300000);
    }
    return real(input, output, count, type, reduction, communicator, stream);
}

// SPDX-License-Identifier: MIT
/* Two ranks that take each other for other hosts set up a communicator. A collective would need GPU kernels. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* nccl.h needs the CUDA toolkit's headers. */
struct unique_id {
    char bytes[128];
};
int ncclGetUniqueId(struct unique_id* id);
int ncclCommInitRank(void** communicator, int ranks, struct unique_id id, int rank);
int ncclCommDestroy(void* communicator);
int ncclGetVersion(int* version);

/* Right after initialisation, 2.12 frees what its proxy thread is about to read, and often crashes. */
static int destroy(void* communicator, int version) {
    return version / 100 == 212 ? 0 : ncclCommDestroy(communicator);
}

int main(void) {
    struct unique_id id;
    void* communicator = NULL;
    int channel[2];
    int version = 0;
    int status = 0;

    if (pipe(channel) != 0 || ncclGetVersion(&version) != 0) {
        return 2;
    }
    int rank = fork() == 0;
    alarm(200);
    setenv("NCCL_HOSTID", rank ? "second" : "first", 1);
    ssize_t shared = rank ? read(channel[0], &id, sizeof(id)) : ncclGetUniqueId(&id) ?: write(channel[1], &id, sizeof(id));
    if (shared != sizeof(id) || ncclCommInitRank(&communicator, 2, id, rank) || destroy(communicator, version)) {
        printf("rank %d failed\n", rank);
        return 1;
    }
    if (rank == 0 && wait(&status) > 0 && status == 0) {
        printf("passed with %d.%d.%d\n", version / 10000, version / 100 % 100, version % 100);
    }
    if (WIFSIGNALED(status)) {
        printf("rank 1 was killed by signal %d\n", WTERMSIG(status));
    }
    return status != 0;
}

// SPDX-License-Identifier: MIT
/*
 * stress CYCLES SEED MODULE_OPTION: threads in several processes register, transfer, free, fork,
 * exit and are killed, while calls fail and the module is reloaded. Only a registration that
 * succeeded counts as a cycle.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "rig.h"

enum { PROCESSES = 3, THREADS = 3, SLOTS = 3, STALL_SECONDS = 120 };
#define BUFFER (3 * GPU_PAGE)
#define CHECKED (4 * KIB)

static struct {
    atomic_long cycles, refusals, frees, transfers, forks, exits;
    atomic_bool unloading;
} * shared;

/* Buffers that any thread of the process may register or free at any moment. */
static _Atomic CUdeviceptr slots[SLOTS];

struct thread {
    unsigned seed;
    struct link link;
    struct ibv_mr* host_mr;
    char host[CHECKED];
};

static unsigned below(unsigned* seed, unsigned limit) {
    return (unsigned)rand_r(seed) % limit;
}

static struct ibv_mr* counted_register(uint64_t address, size_t size) {
    struct ibv_mr* mr = try_register(address, size);

    EXPECT(mr || errno == EFAULT || errno == ENOMEM);
    atomic_fetch_add(mr ? &shared->cycles : &shared->refusals, 1);
    return mr;
}

/* The buffer is this thread's own, so the bytes must arrive whatever the others do. */
static void verified_write(struct thread* self) {
    CUdeviceptr gpu = gpu_alloc(BUFFER);
    size_t offset = below(&self->seed, BUFFER - CHECKED);
    struct ibv_mr* mr = counted_register(gpu + offset, CHECKED);
    char found[CHECKED];

    if (mr) {
        memset(self->host, rand_r(&self->seed), CHECKED);
        link_post(&self->link, IBV_WR_RDMA_WRITE, self->host_mr, mr);
        EXPECT_EQ(link_wait(&self->link), IBV_WC_SUCCESS);
        CUDA(cuMemcpyDtoH_v2(found, gpu + offset, CHECKED));
        EXPECT_EQ(memcmp(found, self->host, CHECKED), 0);
        EXPECT_EQ(ibv_dereg_mr(mr), 0);
        shared->transfers++;
    }
    CUDA(cuMemFree_v2(gpu));
}

static void replace_slot(struct thread* self) {
    CUDA(cuMemFree_v2(atomic_exchange(&slots[below(&self->seed, SLOTS)], gpu_alloc(BUFFER))));
    shared->frees++;
}

/* Only reads: once freed, the address may belong to anything. */
static void racy_read(struct thread* self, struct ibv_mr* mr) {
    link_post(&self->link, IBV_WR_RDMA_READ, self->host_mr, mr);
    replace_slot(self);
    if (link_wait(&self->link) != IBV_WC_SUCCESS) {
        link_close(&self->link);
        self->link = link_open();
    }
    shared->transfers++;
}

static void contested_cycle(struct thread* self) {
    unsigned choice = below(&self->seed, 5000);
    bool reads = choice < 25;
    size_t size = 1 + below(&self->seed, reads ? CHECKED : BUFFER / 2);
    struct ibv_mr* mr = counted_register(slots[below(&self->seed, SLOTS)] + below(&self->seed, BUFFER / 2), size);

    if (!mr) {
        usleep(20000);
        return;
    }
    if (reads) {
        racy_read(self, mr);
    } else if (choice < 230) {
        replace_slot(self);
    } else if (choice < 236) {
        shared->forks++;
        if (fork() == 0) {
            usleep(20000);
            _exit(0);
        }
    } else if (choice < 237) {
        shared->exits++;
        _exit(0);
    }
    EXPECT_EQ(ibv_dereg_mr(mr), 0);
}

static void* work(void* argument) {
    struct thread* self = argument;

    rig_enter_thread();
    self->link = link_open();
    self->host_mr = must_register((uintptr_t)self->host, CHECKED);
    for (;;) {
        if (below(&self->seed, 100) == 0) {
            verified_write(self);
        } else {
            contested_cycle(self);
        }
        /* The module can only go in a moment when nobody holds a region. */
        if (shared->unloading) {
            usleep(below(&self->seed, 300000));
        }
    }
    return NULL;
}

static pid_t start_worker(unsigned* seed) {
    static struct thread threads[THREADS];
    unsigned first_seed = rand_r(seed);
    pid_t pid = fork();
    pthread_t thread;

    EXPECT(pid >= 0);
    if (pid) {
        return pid;
    }
    signal(SIGCHLD, SIG_IGN);
    rig_open();
    for (int i = 0; i < SLOTS; i++) {
        slots[i] = gpu_alloc(BUFFER);
    }
    for (int i = 0; i < THREADS; i++) {
        threads[i].seed = first_seed + i;
        EXPECT_EQ(pthread_create(&thread, NULL, work, &threads[i]), 0);
    }
    pthread_exit(NULL);
}

static bool has_ended(pid_t worker, int flags) {
    int status = 0;
    bool ended = waitpid(worker, &status, flags) == worker;

    EXPECT(status == 0 || status == SIGKILL);
    return ended;
}

static void reload(char* option) {
    double deadline = seconds() + STALL_SECONDS;
    int status;

    shared->unloading = true;
    while (unload_client() != 0) {
        EXPECT(seconds() < deadline);
        usleep(10000);
    }
    pid_t modprobe = fork();
    if (modprobe == 0) {
        execlp("modprobe", "modprobe", "peermem", option, NULL);
        _exit(127);
    }
    EXPECT(waitpid(modprobe, &status, 0) == modprobe && status == 0);
    shared->unloading = false;
}

static void inject(unsigned* seed, int error) {
    static const char* const points[] = {"gpu/get_pages", "gpu/put_pages",     "gpu/dma_map",
                                         "gpu/dma_unmap", "provider/acquired", "provider/mapped"};
    size_t chosen = below(seed, COUNT(points));

    for (size_t i = 0; i < COUNT(points); i++) {
        if (i == chosen || !error) {
            point_set(points[i], "fail", error);
        }
    }
}

void test_stress(int argc, char** argv) {
    EXPECT_EQ(argc, 3);
    long wanted = strtol(argv[0], NULL, 10), kills = 0, reloads = 0, last_cycles = 0;
    long cycles_per_reload = wanted / 4 < 4000 ? wanted / 4 : 4000;
    unsigned seed = strtoul(argv[1], NULL, 10);
    double started = seconds(), last_progress = started;
    pid_t workers[PROCESSES];

    shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    EXPECT(shared != MAP_FAILED);
    for (int i = 0; i < PROCESSES; i++) {
        workers[i] = start_worker(&seed);
    }
    while (shared->cycles < wanted) {
        usleep(250000);
        if (shared->cycles != last_cycles) {
            last_cycles = shared->cycles;
            last_progress = seconds();
        }
        EXPECT(seconds() < last_progress + STALL_SECONDS);
        inject(&seed, ENOMEM);
        for (int i = 0; i < PROCESSES; i++) {
            workers[i] = has_ended(workers[i], WNOHANG) ? start_worker(&seed) : workers[i];
        }
        if (last_cycles > (kills + 1) * cycles_per_reload / 2) {
            kill(workers[below(&seed, PROCESSES)], SIGKILL);
            kills++;
        }
        if (last_cycles > (reloads + 1) * cycles_per_reload) {
            reload(argv[2]);
            reloads++;
            printf("%ld cycles after %.0f s\n", last_cycles, seconds() - started);
            fflush(stdout);
        }
    }
    for (int i = 0; i < PROCESSES; i++) {
        kill(workers[i], SIGKILL);
        has_ended(workers[i], 0);
    }
    inject(&seed, 0);

    control_await("gpu/live_buffers", 0);
    control_await("provider/live_umems", 0);
    expect_nothing_pinned();
    EXPECT_EQ(module_counter("live_regions"), 0);
    EXPECT_EQ(control_get("provider/mergeable_entries"), 0);
    EXPECT(kills && reloads && shared->transfers && shared->frees);
    printf(
        "%ld cycles, %ld refusals, %ld frees, %ld transfers, %ld forks, %ld exits, %ld kills, %ld reloads, %ld "
        "exempt\n",
        shared->cycles, shared->refusals, shared->frees, shared->transfers, shared->forks, shared->exits, kills,
        reloads, control_get("gpu/exempt_map_after_free"));
}

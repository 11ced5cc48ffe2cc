/*
 * libnccl. Ranks meet in a shared file that the unique id names. It chooses its network from the variables that the
 * real one reads, logs that in the real one's words, and takes its faults from /sys/simulated/nccl.
 */
#include <fcntl.h>
#include <ifaddrs.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common.h"

enum { SUCCESS = 0, SYSTEM_ERROR = 2, INTERNAL_ERROR = 3, REMOTE_ERROR = 6 };
enum { MAX_RANKS = 16, SLOT_WORDS = 1 << 20, MAX_ADAPTERS = 16, NAME_SIZE = 64 };

struct unique_id {
    char path[128];
};

struct meeting {
    atomic_int arrivals;
    uint64_t slots[MAX_RANKS][SLOT_WORDS];
};

static struct meeting* meeting;
static int own_rank, rank_count, barriers_passed, async_error;
static char bootstrap[NAME_SIZE], adapters[MAX_ADAPTERS][NAME_SIZE];
static int adapter_count;
static bool uses_gpudirect;
static const uint64_t* first_sent;
static uint64_t* first_received;
static size_t block_words;

#define LOG(level, format, ...) \
    printf("simulated:%d:%d [0] NCCL " level " " format "\n", getpid(), getpid(), ##__VA_ARGS__)

static const char* fault(const char* name) {
    return read_text("/sys/simulated/nccl/%s", name);
}

static const char* variable(const char* name) {
    return getenv(name) ?: "";
}

/* A list of whole names, with or without the leading "=". An empty one selects everything. */
static bool selects(const char* list, const char* name) {
    char padded[TEXT_SIZE];
    char wanted[NAME_SIZE + 2];

    snprintf(padded, sizeof(padded), ",%s,", list + (*list == '='));
    snprintf(wanted, sizeof(wanted), ",%s,", name);
    return !*list || strstr(padded, wanted);
}

static bool names(const char* list, const char* name) {
    return *list && selects(list, name);
}

static int choose_bootstrap(void) {
    struct ifaddrs* first = NULL;

    getifaddrs(&first);
    /* The list is in reverse. */
    for (const struct ifaddrs* it = first; it; it = it->ifa_next) {
        if (selects(variable("NCCL_SOCKET_IFNAME"), it->ifa_name)) {
            snprintf(bootstrap, sizeof(bootstrap), "%s", it->ifa_name);
        }
    }
    freeifaddrs(first);
    if (!*bootstrap) {
        LOG("WARN", "Bootstrap : no socket interface found");
        return INTERNAL_ERROR;
    }
    LOG("INFO", "Bootstrap: Using %s:192.0.2.1<0>", bootstrap);
    return SUCCESS;
}

static void choose_network(void) {
    char list[TEXT_SIZE] = "";
    char present[TEXT_SIZE];
    char* rest = present;

    snprintf(present, sizeof(present), "%s", fault("adapters"));
    for (const char* name; (name = strsep(&rest, ",")) && *name;) {
        if (selects(variable("NCCL_IB_HCA"), name) && strcmp(variable("NCCL_NET"), "Socket") != 0) {
            snprintf(list + strlen(list), sizeof(list) - strlen(list), " [%d]%s:1/RoCE", adapter_count, name);
            snprintf(adapters[adapter_count++], NAME_SIZE, "%s", name);
        }
    }
    uses_gpudirect =
        adapter_count > 0 && !*fault("lacks_gpudirect") && strcmp(variable("NCCL_NET_GDR_LEVEL"), "0") != 0;
    if (adapter_count > 0) {
        LOG("INFO", "NET/IB : Using%s [RO]; OOB %s:192.0.2.1<0>", list, bootstrap);
    } else {
        LOG("INFO", "NET/Socket : Using [0]%s:192.0.2.1<0>", bootstrap);
    }
    LOG("INFO", "Using network %s", adapter_count > 0 ? "IB" : "Socket");
    for (int channel = 0; channel < (adapter_count ?: 1); channel++) {
        LOG("INFO", "Channel %02d/0 : %d[0] -> %d[0] [send] via NET/%s/%d%s", channel, own_rank,
            (own_rank + 1) % rank_count, adapter_count > 0 ? "IB" : "Socket", channel, uses_gpudirect ? "/GDRDMA" : "");
    }
}

static void barrier(void) {
    barriers_passed++;
    for (meeting->arrivals++; meeting->arrivals < barriers_passed * rank_count;) {
        wait_ms(1);
    }
}

/* False if the collective never completes, as when its kernel spins. */
static bool share(const char* collective, const uint64_t* input, size_t words) {
    const bool is_culprit = *fault("culprit") && own_rank == strtol(fault("culprit"), NULL, 10) && words > 1;

    if (is_culprit && *fault("culprit_crashes")) {
        raise(SIGKILL);
    }
    for (int i = 0; i < adapter_count && !async_error; i++) {
        if (names(fault("dead_adapters"), adapters[i])) {
            LOG("WARN",
                "NET/IB: Got completion from peer 192.0.2.2<4000> with status=12 opcode=0 len=0 vendor err 129 (Recv) "
                "hca %s",
                adapters[i]);
            async_error = REMOTE_ERROR;
        }
    }
    stream_is_stuck = stream_is_stuck || async_error || (uses_gpudirect && *fault("gpudirect_hangs"));
    if (stream_is_stuck) {
        return false;
    }
    if (*fault("fails_once") && unlink("/sys/simulated/nccl/fails_once") == 0) {
        raise(SIGKILL);
    }
    barrier();
    memcpy(meeting->slots[own_rank], input, words * sizeof(*input));
    if (is_culprit && !strcmp(fault("culprit_corrupts"), collective)) {
        meeting->slots[own_rank][words - 1] ^= 1;
    }
    barrier();
    wait_ms(words > 1 ? strtol(fault("milliseconds"), NULL, 10) : 0);
    return true;
}

int ncclGetVersion(int* version) {
    *version = (int)strtol(fault("version"), NULL, 10) ?: 22809;
    return SUCCESS;
}

int ncclGetUniqueId(struct unique_id* id) {
    snprintf(id->path, sizeof(id->path), "nccl%d", getpid());
    return choose_bootstrap();
}

int ncclCommInitRank(void** communicator, int ranks, struct unique_id id, int rank) {
    char path[PATH_MAX];

    own_rank = rank;
    rank_count = ranks;
    if (choose_bootstrap() != SUCCESS) {
        return INTERNAL_ERROR;
    }
    if (names(fault("isolated_interfaces"), bootstrap)) {
        LOG("WARN", "socketStartConnect: Connect to 192.0.2.2<4000> failed : No route to host");
        return SYSTEM_ERROR;
    }
    snprintf(path, sizeof(path), "%s/%s", variable("SIMULATED_PMIX"), id.path);
    const int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0 || ftruncate(file, sizeof(*meeting)) != 0) {
        return SYSTEM_ERROR;
    }
    *communicator = meeting = mmap(NULL, sizeof(*meeting), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    barrier();
    choose_network();
    LOG("INFO", "ncclCommInitRank comm 0x1 rank %d nranks %d cudaDev 0 nvmlDev 0 busId 0 commId 0x1 - Init COMPLETE",
        rank, ranks);
    return SUCCESS;
}

int ncclCommGetAsyncError(void* communicator, int* error) {
    *error = async_error;
    wait_ms(10);
    return SUCCESS;
}

int ncclAllReduce(const uint64_t* input, uint64_t* output, size_t count, int type, int reduction, void* communicator,
                  void* stream) {
    if (share("all-reduce", input, count)) {
        memset(output, 0, count * sizeof(*output));
        for (int rank = 0; rank < rank_count; rank++) {
            for (size_t i = 0; i < count; i++) {
                output[i] += meeting->slots[rank][i];
            }
        }
    }
    return SUCCESS;
}

int ncclAllGather(const uint64_t* input, uint64_t* output, size_t count, int type, void* communicator, void* stream) {
    const bool completes = share("all-gather", input, count);

    for (int rank = 0; completes && rank < rank_count; rank++) {
        memcpy(output + (size_t)rank * count, meeting->slots[rank], count * sizeof(*output));
    }
    return SUCCESS;
}

/* A group is taken for an all-to-all, with the blocks in the order of the ranks. */
int ncclGroupStart(void) {
    return SUCCESS;
}

int ncclSend(const uint64_t* input, size_t count, int type, int peer, void* communicator, void* stream) {
    first_sent = peer == 0 ? input : first_sent;
    block_words = count;
    return input == first_sent + (size_t)peer * count ? SUCCESS : INTERNAL_ERROR;
}

int ncclRecv(uint64_t* output, size_t count, int type, int peer, void* communicator, void* stream) {
    first_received = peer == 0 ? output : first_received;
    return output == first_received + (size_t)peer * count ? SUCCESS : INTERNAL_ERROR;
}

int ncclGroupEnd(void) {
    const bool completes = share("all-to-all", first_sent, block_words * (size_t)rank_count);

    for (int rank = 0; completes && rank < rank_count; rank++) {
        memcpy(first_received + (size_t)rank * block_words, meeting->slots[rank] + (size_t)own_rank * block_words,
               block_words * sizeof(uint64_t));
    }
    return SUCCESS;
}

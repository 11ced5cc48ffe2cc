/* libpmix for one rank on each machine, over files in the directory SIMULATED_PMIX. The lab has real launchers. */
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"

enum { UINT16 = 13, UINT32 = 14, BYTES = 27, MAX_VALUE = 1 << 20 };

struct process {
    char job[256];
    uint32_t rank;
};

struct value {
    uint16_t type;
    union {
        uint32_t number;
        struct {
            char* start;
            size_t size;
        } bytes;
    };
};

static uint32_t number_in(const char* variable) {
    const char* text = getenv(variable);

    return text ? (uint32_t)strtoul(text, NULL, 10) : 0;
}

static int open_value(uint32_t rank, const char* key, int flags) {
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/%u.%s", getenv("SIMULATED_PMIX"), rank, key);
    return open(path, flags | O_CLOEXEC, 0600);
}

/* The machines' addresses are made up, so the ranks' heartbeats use this host's loopback instead. */
static struct sockaddr_storage on_loopback(const struct sockaddr* address, socklen_t length) {
    struct sockaddr_storage changed = {0};
    const struct in6_addr mapped = {.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}};

    memcpy(&changed, address, length < sizeof(changed) ? length : sizeof(changed));
    if (getenv("PMIX_RANK") && changed.ss_family == AF_INET) {
        ((struct sockaddr_in*)&changed)->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    } else if (getenv("PMIX_RANK") && changed.ss_family == AF_INET6) {
        ((struct sockaddr_in6*)&changed)->sin6_addr = mapped;
    }
    return changed;
}

/* glibc declares the address as a union, so these two have other names in C. */
int bind_on_loopback(int socket, const struct sockaddr* address, socklen_t length) __asm__("bind");
ssize_t send_on_loopback(int socket, const void* bytes, size_t size, int flags, const struct sockaddr* address,
                         socklen_t length) __asm__("sendto");

int bind_on_loopback(int socket, const struct sockaddr* address, socklen_t length) {
    const struct sockaddr_storage changed = on_loopback(address, length);

    return (int)syscall(SYS_bind, socket, &changed, length);
}

ssize_t send_on_loopback(int socket, const void* bytes, size_t size, int flags, const struct sockaddr* address,
                         socklen_t length) {
    if (!address) {
        return syscall(SYS_sendto, socket, bytes, size, flags, NULL, 0);
    }
    const struct sockaddr_storage changed = on_loopback(address, length);
    if (getenv("SIMULATED_FIREWALL") && changed.ss_family != AF_NETLINK) {
        return (ssize_t)size;
    }
    return syscall(SYS_sendto, socket, bytes, size, flags, &changed, length);
}

/* SIMULATED_MISHAP is "FENCE SIGNAL SECONDS". Before that fence this rank gets the signal, and then is busy. */
static void have_mishap(int fence) {
    char* rest = getenv("SIMULATED_MISHAP");

    if (rest && strtol(rest, &rest, 10) == fence) {
        kill(getpid(), (int)strtol(rest, &rest, 10));
        wait_ms(1000 * strtol(rest, NULL, 10));
    }
}

int PMIx_Init(struct process* self, void* info, size_t count) {
    self->rank = number_in("PMIX_RANK");
    return 0;
}

int PMIx_Finalize(const void* info, size_t count) {
    return 0;
}

const char* PMIx_Error_string(int status) {
    return "not found";
}

int PMIx_Put(uint8_t scope, const char* key, struct value* value) {
    const int file = open_value(number_in("PMIX_RANK"), key, O_WRONLY | O_CREAT);

    return write(file, value->bytes.start, value->bytes.size) < 0 || close(file) ? -1 : 0;
}

int PMIx_Commit(void) {
    return 0;
}

int PMIx_Fence(const struct process* processes, size_t count, const void* info, size_t infos) {
    static int fences;
    char key[32];

    have_mishap(fences);
    snprintf(key, sizeof(key), "fence%d", fences++);
    close(open_value(number_in("PMIX_RANK"), key, O_WRONLY | O_CREAT));
    for (uint32_t rank = 0; rank < number_in("SIMULATED_RANKS"); rank++) {
        while (close(open_value(rank, key, O_RDONLY))) {
            wait_ms(2);
        }
    }
    return 0;
}

int PMIx_Get(const struct process* owner, const char* key, const void* info, size_t count, struct value** found) {
    struct value* value = *found = calloc(1, sizeof(*value));

    if (!strcmp(key, "pmix.job.size")) {
        *value = (struct value){.type = UINT32, .number = number_in("SIMULATED_RANKS")};
        return 0;
    }
    if (!strcmp(key, "pmix.lrank")) {
        value->type = UINT16;
        return 0;
    }
    const int file = open_value(owner->rank, key, O_RDONLY);
    *value = (struct value){.type = BYTES, .bytes.start = malloc(MAX_VALUE)};
    value->bytes.size = (size_t)read(file, value->bytes.start, MAX_VALUE);
    return close(file);
}

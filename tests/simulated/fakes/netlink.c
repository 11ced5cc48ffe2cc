/* The kernel's RDMA netlink family, which answers only the request for each device's resource counts. */
#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"

struct device_summary {
    struct nlmsghdr header;
    struct nlattr device_header;
    char device[IBV_SYSFS_NAME_MAX];
    struct nlattr summary_header;
    struct nlattr entry_header;
    struct nlattr kind_header;
    char kind[4];
    struct nlattr count_header;
    uint64_t count;
} __attribute__((packed));

#define LENGTH_FROM(member) (sizeof(struct device_summary) - offsetof(struct device_summary, member))

static void send_summary(int descriptor, const char* name) {
    struct device_summary it = {
        .header = {sizeof(it), RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_RES_GET), NLM_F_MULTI, 1, 0},
        .device_header = {sizeof(struct nlattr) + sizeof(it.device), RDMA_NLDEV_ATTR_DEV_NAME},
        .summary_header = {LENGTH_FROM(summary_header), RDMA_NLDEV_ATTR_RES_SUMMARY},
        .entry_header = {LENGTH_FROM(entry_header), RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY},
        .kind_header = {sizeof(struct nlattr) + sizeof("qp"), RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME},
        .kind = "qp",
        .count_header = {LENGTH_FROM(count_header), RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR}};

    snprintf(it.device, sizeof(it.device), "%s", name);
    it.count = strtoull(read_text("/sys/simulated/%s/queue_pairs_in_use", it.device), NULL, 10);
    if (it.count) {
        send(descriptor, &it, sizeof(it), 0);
    }
}

/* The answer is queued at once. The kernel's end stays open, so that it accepts the request. */
int socket(int family, int type, int protocol) {
    const struct nlmsghdr done = {sizeof(done), NLMSG_DONE, NLM_F_MULTI, 1, 0};
    const char* name;
    int ends[2];

    if (family != AF_NETLINK || protocol != NETLINK_RDMA) {
        return (int)syscall(SYS_socket, family, type, protocol);
    }
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)) {
        return -1;
    }
    for (int i = 0; *(name = read_text("/sys/class/infiniband_verbs/uverbs%d/ibdev", i)); i++) {
        send_summary(ends[1], name);
    }
    send(ends[1], &done, sizeof(done), 0);
    return ends[0];
}

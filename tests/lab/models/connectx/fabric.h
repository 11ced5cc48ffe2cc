/* SPDX-License-Identifier: GPL-2.0 */
/* One switch joins the adapters of all guests. It carries whole messages, and the ends account for their packets. */
#ifndef LAB_CONNECTX_FABRIC_H
#define LAB_CONNECTX_FABRIC_H

#include "adapter.h"

enum message_kind { REQUEST, ANSWER, DATAGRAM, FRAME };

struct route {
    u16 source;
    u16 destination;
    u32 source_qpn;
    u32 destination_qpn;
    u16 p_key;
    bool has_gids;
    u8 roce_version;
    u8 source_gid[GID_BYTES];
    u8 destination_gid[GID_BYTES];
};

enum { ROCE_V2 = 2, IPV4_PREFIX_BYTES = 12 };

static inline bool route_is_over_ipv4(const struct route* route) {
    static const u8 prefix[IPV4_PREFIX_BYTES] = {[10] = 0xff, [11] = 0xff};

    return route->roce_version == ROCE_V2 && memcmp(route->source_gid, prefix, sizeof(prefix)) == 0;
}

struct message {
    enum message_kind kind;
    struct route route;
    enum opcode opcode;
    enum syndrome syndrome;
    u32 psn;
    /* The sender's path MTU, which is the size of every packet but the last. */
    u32 mtu;
    /* The remote key, or a datagram's Q_Key. */
    u32 key;
    u32 immediate;
    u64 address;
    /* For a READ this is what is asked for; otherwise it equals `bytes`. */
    u32 length;
    u64 swap_or_add;
    u64 compare;
    u32 bytes;
    u8 payload[];
};

struct message* message_new(enum message_kind kind, u32 bytes);
/* `adapter->cables` lists a socket for each node, separated by colons, with -1 for this one. */
void fabric_join(struct adapter* adapter);
struct adapter* fabric_local_adapter(u16 address);
void fabric_send(struct adapter* sender, struct message* message);

/* ethernet.c */
void ethernet_doorbell(struct adapter* adapter, u32 queue);
void ethernet_receive(struct adapter* adapter, struct message* frame);

#endif

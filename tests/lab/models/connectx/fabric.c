// SPDX-License-Identifier: GPL-2.0
/* Carries messages to adapters of this guest directly, and to other guests' QEMUs over sockets. */
#include "queue_pair.h"
/* */
#include <qemu/main-loop.h>

enum { MOST_NODES = 8, ROCE_OVERHEAD = 78, FULL_MEMBER = 0x8000, PIECE_BYTES = 1 << 20 };

struct cable {
    int socket;
    GByteArray* in;
    GByteArray* out;
};

static struct cable cables[MOST_NODES];
static GSList* adapters;

struct message* message_new(enum message_kind kind, u32 bytes) {
    struct message* message = g_malloc(sizeof(*message) + bytes);

    memset(message, 0, sizeof(*message));
    message->kind = kind;
    message->bytes = bytes;
    return message;
}

static size_t size_of(const struct message* message) {
    return sizeof(*message) + message->bytes;
}

struct adapter* fabric_local_adapter(u16 address) {
    for (GSList* each = adapters; each; each = each->next) {
        if (((struct adapter*)each->data)->address == address) {
            return each->data;
        }
    }
    return NULL;
}

/* A port drops what is larger than its MTU, and nobody is told. */
static bool port_passes(const struct adapter* adapter, const struct message* message) {
    u32 packet = message->bytes;

    if (message->kind != FRAME) {
        packet = MIN(message->bytes, message->mtu) + (adapter->is_roce ? ROCE_OVERHEAD : 0);
    }
    return port_is_up(adapter) && !adapter->controls[CRASH] && packet <= adapter->port.mtu;
}

static bool has_gid(const struct adapter* adapter, const struct route* route) {
    for (int index = 0; index < ROCE_ADDRESSES; index++) {
        struct roce_address own = port_gid(adapter, index);

        if (memcmp(own.gid, route->destination_gid, GID_BYTES) == 0 && own.version == route->roce_version) {
            return true;
        }
    }
    return false;
}

/* Two limited members of a partition cannot reach each other. */
static bool p_keys_match(u16 one, u16 other) {
    return (one & ~FULL_MEMBER) && !((one ^ other) & ~FULL_MEMBER) && ((one | other) & FULL_MEMBER);
}

static void deliver_to_queue_pair(struct adapter* adapter, struct message* message) {
    const struct route* route = &message->route;
    struct queue_pair* qp = object_find(adapter, QUEUE_PAIR, route->destination_qpn);

    if (!qp || (QP(qp, state) != QP_RTR && QP(qp, state) != QP_RTS) ||
        QP(qp, st) != (message->kind == DATAGRAM ? SERVICE_UD : SERVICE_RC) ||
        (route->has_gids && !has_gid(adapter, route))) {
        return;
    }
    if (!p_keys_match(route->p_key, qp_route(qp).p_key)) {
        adapter->port.p_key_violations++;
    } else if (message->kind == DATAGRAM) {
        responder_take_datagram(qp, message);
    } else if (message->kind == REQUEST) {
        responder_take_request(qp, message);
    } else {
        requester_take_answer(qp, message);
    }
}

static void deliver(struct message* message) {
    for (GSList* each = adapters; each; each = each->next) {
        struct adapter* adapter = each->data;
        bool is_addressed = message->kind == FRAME ? adapter->address != message->route.source
                                                   : adapter->address == message->route.destination;

        if (!is_addressed || !port_passes(adapter, message)) {
            continue;
        }
        adapter->port.bytes_received += message->bytes;
        if (message->kind == FRAME) {
            ethernet_receive(adapter, message);
        } else {
            deliver_to_queue_pair(adapter, message);
        }
    }
}

static void cable_readable(void* opaque) {
    static u8 piece[PIECE_BYTES];
    struct cable* cable = opaque;
    ssize_t received = recv(cable->socket, piece, sizeof(piece), MSG_DONTWAIT);

    if (received == 0 || (received < 0 && errno != EAGAIN && errno != EINTR)) {
        qemu_set_fd_handler(cable->socket, NULL, NULL, NULL);
        cable->socket = -1;
    }
    g_byte_array_append(cable->in, piece, MAX(received, 0));
    while (cable->in->len >= sizeof(struct message) && cable->in->len >= size_of((struct message*)cable->in->data)) {
        size_t size = size_of((struct message*)cable->in->data);

        deliver((struct message*)cable->in->data);
        g_byte_array_remove_range(cable->in, 0, size);
    }
}

/* It never blocks, since the other QEMU may be sending too. */
static void cable_writable(void* opaque) {
    struct cable* cable = opaque;
    ssize_t sent = send(cable->socket, cable->out->data, cable->out->len, MSG_DONTWAIT | MSG_NOSIGNAL);

    if (sent >= 0 || (errno != EAGAIN && errno != EINTR)) {
        g_byte_array_remove_range(cable->out, 0, sent >= 0 ? (guint)sent : cable->out->len);
    }
    qemu_set_fd_handler(cable->socket, cable_readable, cable->out->len ? cable_writable : NULL, cable);
}

void fabric_send(struct adapter* sender, struct message* message) {
    if (!port_passes(sender, message)) {
        return;
    }
    sender->port.bytes_sent += message->bytes;
    for (int node = 0; node < MOST_NODES; node++) {
        struct cable* cable = &cables[node];

        if (cable->out && cable->socket >= 0 &&
            (message->kind == FRAME || message->route.destination / ADAPTERS_PER_NODE == node)) {
            g_byte_array_append(cable->out, (const u8*)message, size_of(message));
            cable_writable(cable);
        }
    }
    deliver(message);
}

void fabric_join(struct adapter* adapter) {
    g_auto(GStrv) sockets = g_strsplit(adapter->cables ? adapter->cables : "", ":", MOST_NODES);

    adapters = g_slist_append(adapters, adapter);
    for (int node = 0; sockets[node]; node++) {
        int socket = (int)g_ascii_strtoll(sockets[node], NULL, 10);

        if (socket >= 0 && !cables[node].out) {
            cables[node] = (struct cable){socket, g_byte_array_new(), g_byte_array_new()};
            qemu_set_fd_handler(socket, cable_readable, NULL, &cables[node]);
        }
    }
}

// SPDX-License-Identifier: GPL-2.0
/* The receiving side of a queue pair: it checks each request as the specification asks, executes it, and answers. */
#include "queue_pair.h"

enum { GRH_BYTES = 40, IPV4_HEADER_BYTES = 20 };

static enum syndrome access_memory(struct queue_pair* qp, const struct message* request, enum direction direction,
                                   u8* bytes) {
    static const enum syndrome syndromes[] = {
        [ACCESS_DONE] = SUCCESS,
        [ACCESS_DENIED] = REMOTE_ACCESS_ERROR,
        [ACCESS_DMA_FAILED] = REMOTE_OPERATION_ERROR,
    };
    struct access access = {QP(qp, pd), is_atomic(request->opcode) ? ATOMIC : REMOTE, direction};

    return syndromes[key_access(qp->adapter, request->key, access, request->address, bytes, request->length)];
}

static enum syndrome execute_atomic(struct queue_pair* qp, const struct message* request) {
    u64 old = 0, new;

    if (!QP(qp, rae) || request->length != sizeof(old) || request->address % sizeof(old)) {
        return REMOTE_INVALID_REQUEST;
    }
    enum syndrome syndrome = access_memory(qp, request, FROM_MEMORY, (u8*)&old);
    if (request->opcode == OPCODE_FETCH_AND_ADD) {
        new = old + request->swap_or_add;
    } else {
        new = old == request->compare ? request->swap_or_add : old;
    }
    qp->last_atomic_result = old;
    return syndrome ? syndrome : access_memory(qp, request, TO_MEMORY, (u8*)&new);
}

static enum syndrome execute(struct queue_pair* qp, struct message* request, struct message* answer) {
    /* Every packet of a message but the last must be as long as the receiver's path MTU. */
    if (request->mtu != qp_mtu(qp) && request->bytes > MIN(request->mtu, qp_mtu(qp))) {
        return REMOTE_INVALID_REQUEST;
    }
    switch (request->opcode) {
    case OPCODE_WRITE:
    case OPCODE_WRITE_WITH_IMMEDIATE: {
        enum syndrome syndrome =
            QP(qp, rwe) ? access_memory(qp, request, TO_MEMORY, request->payload) : REMOTE_INVALID_REQUEST;

        COUNT(qp->adapter, rx_write_requests);
        return syndrome || request->opcode == OPCODE_WRITE ? syndrome : receive_message(qp, request, NULL, 0);
    }
    case OPCODE_READ:
        COUNT(qp->adapter, rx_read_requests);
        return QP(qp, rre) ? access_memory(qp, request, FROM_MEMORY, answer->payload) : REMOTE_INVALID_REQUEST;
    case OPCODE_SEND:
    case OPCODE_SEND_WITH_IMMEDIATE:
        return receive_message(qp, request, request->payload, request->bytes);
    default:
        COUNT(qp->adapter, rx_atomic_requests);
        return execute_atomic(qp, request);
    }
}

static void fail(struct queue_pair* qp, enum syndrome syndrome) {
    enum event_type type = EVENT_QP_FATAL;

    if (syndrome == REMOTE_ACCESS_ERROR) {
        COUNT(qp->adapter, resp_remote_access_errors);
        type = EVENT_QP_ACCESS_ERROR;
    } else if (syndrome == REMOTE_INVALID_REQUEST) {
        type = EVENT_QP_INVALID_REQUEST;
    }
    event_about_queue(qp->adapter, type, qp->number);
    qp_fail(qp);
}

void responder_take_request(struct queue_pair* qp, struct message* request) {
    bool is_repeated = qp->has_answered && request->psn == qp->last_psn;
    bool returns_bytes = request->opcode == OPCODE_READ || is_atomic(request->opcode);

    if (!is_repeated && request->psn != QP(qp, next_rcv_psn)) {
        COUNT(qp->adapter, out_of_sequence);
        return;
    }
    g_autofree struct message* answer = message_new(ANSWER, returns_bytes ? request->length : 0);
    if (is_repeated) {
        COUNT(qp->adapter, duplicate_request);
    }
    enum syndrome syndrome = !is_repeated || request->opcode == OPCODE_READ ? execute(qp, request, answer) : SUCCESS;
    if (syndrome) {
        answer->bytes = 0;
    } else {
        qp->has_answered = true;
        qp->last_psn = request->psn;
        SET(qpc, qp->context, next_rcv_psn, psn_after(request->psn, request->length, qp_mtu(qp)));
    }
    if (!syndrome && is_atomic(request->opcode)) {
        memcpy(answer->payload, &qp->last_atomic_result, MIN(answer->bytes, sizeof(u64)));
    }
    answer->route = qp_route(qp);
    answer->syndrome = syndrome;
    answer->psn = request->psn;
    answer->mtu = qp_mtu(qp);
    fabric_send(qp->adapter, answer);
    if (syndrome && syndrome != RECEIVER_NOT_READY) {
        fail(qp, syndrome);
    }
}

/* RoCE v2 over IPv4 puts its IP header into the end of the space for the global routing header. */
static void write_routing_header(u8* header, const struct route* route) {
    if (route_is_over_ipv4(route)) {
        header[GRH_BYTES - IPV4_HEADER_BYTES] = 0x45;
        memcpy(header + GRH_BYTES - 8, route->source_gid + IPV4_PREFIX_BYTES, 4);
        memcpy(header + GRH_BYTES - 4, route->destination_gid + IPV4_PREFIX_BYTES, 4);
    } else if (route->has_gids) {
        header[0] = 0x60;
        memcpy(header + GRH_BYTES - 2 * GID_BYTES, route->source_gid, GID_BYTES);
        memcpy(header + GRH_BYTES - GID_BYTES, route->destination_gid, GID_BYTES);
    }
}

void responder_take_datagram(struct queue_pair* qp, struct message* datagram) {
    if (datagram->key != QP(qp, q_key)) {
        return;
    }
    g_autofree u8* bytes = g_malloc0(GRH_BYTES + datagram->bytes);
    write_routing_header(bytes, &datagram->route);
    memcpy(bytes + GRH_BYTES, datagram->payload, datagram->bytes);
    receive_message(qp, datagram, bytes, GRH_BYTES + datagram->bytes);
}

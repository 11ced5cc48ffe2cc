// SPDX-License-Identifier: GPL-2.0
/* Receive requests, from a queue pair's own ring or from a shared queue's linked list. */
#include "queue_pair.h"

enum { HAS_ROUTING_HEADER = 1 << 28, OVER_IPV6 = 1 << 24, OVER_IPV4 = 2 << 24 };

struct shared_queue {
    int log_entries;
    int log_stride;
    u64 doorbell_record;
    u16 taken;
    u16 head;
    struct pages pages;
};

struct receive_request {
    u16 index;
    const u8* segments;
    const u8* end;
    u8 wqe[LARGEST_RECEIVE_WQE];
};

static void read_request(struct adapter* adapter, const struct pages* pages, int log_entries, int log_stride,
                         struct receive_request* request) {
    size_t bytes = MIN(1U << log_stride, sizeof(request->wqe));

    pages_read(adapter, pages, (u64)(request->index % (1U << log_entries)) << log_stride, request->wqe, bytes);
    request->segments = request->wqe;
    request->end = request->wqe + bytes;
}

static bool take_own(struct queue_pair* qp, struct receive_request* request) {
    if (QP(qp, rq_type) != OWN_RECEIVE_QUEUE ||
        qp->receives_done == (u16)read_doorbell_record(qp->adapter, QP(qp, dbr_addr))) {
        return false;
    }
    request->index = qp->receives_done++;
    read_request(qp->adapter, &qp->pages, QP(qp, log_rq_size), QP(qp, log_rq_stride) + ctz32(SEGMENT_BYTES), request);
    return true;
}

static bool take_shared(struct queue_pair* qp, struct receive_request* request) {
    struct shared_queue* queue = object_find(qp->adapter, SHARED_RECEIVE_QUEUE, QP(qp, srqn_rmpn_xrqn));

    if (!queue || queue->taken == (u16)read_doorbell_record(qp->adapter, queue->doorbell_record)) {
        return false;
    }
    request->index = queue->head;
    read_request(qp->adapter, &queue->pages, queue->log_entries, queue->log_stride, request);
    /* The first segment links to the next request. */
    queue->head = lduw_be_p(request->wqe + 2);
    queue->taken++;
    request->segments += SEGMENT_BYTES;
    return true;
}

static enum completion_kind kind_of(enum opcode opcode) {
    if (opcode == OPCODE_WRITE_WITH_IMMEDIATE) {
        return CQE_WRITE_WITH_IMMEDIATE;
    }
    return opcode == OPCODE_SEND ? CQE_SEND : CQE_SEND_WITH_IMMEDIATE;
}

static u32 flags_of(const struct message* message) {
    const struct route* route = &message->route;
    u32 network = route_is_over_ipv4(route) ? OVER_IPV4 : route->roce_version == ROCE_V2 ? OVER_IPV6 : 0;

    return message->kind == DATAGRAM && route->has_gids ? HAS_ROUTING_HEADER | network : 0;
}

enum syndrome receive_message(struct queue_pair* qp, const struct message* message, u8* bytes, u32 length) {
    const struct route* route = &message->route;
    struct receive_request request;

    if (!(QP(qp, rq_type) == SHARED_QUEUE ? take_shared(qp, &request) : take_own(qp, &request))) {
        COUNT(qp->adapter, out_of_buffer);
        return RECEIVER_NOT_READY;
    }
    enum syndrome syndrome = segments_scatter(qp->adapter, QP(qp, pd), request.segments, request.end, bytes, length);
    struct completion completion = qp_completion(qp, request.index, syndrome);

    completion.source_lid = cpu_to_be16(qp->adapter->is_roce ? 0 : route->source);
    completion.flags_and_source_qpn = cpu_to_be32(route->source_qpn | flags_of(message));
    completion.immediate = message->immediate;
    completion.byte_count = cpu_to_be32(bytes ? length : message->length);
    qp->adapter->controls[COMPLETIONS] += QP(qp, st) == SERVICE_RC;
    completion_post(qp->adapter, QP(qp, cqn_rcv), syndrome ? CQE_RESPONSE_ERROR : kind_of(message->opcode), completion);
    if (!syndrome) {
        return SUCCESS;
    }
    COUNT(qp->adapter, resp_cqe_error);
    return syndrome == LOCAL_LENGTH_ERROR ? REMOTE_INVALID_REQUEST : REMOTE_OPERATION_ERROR;
}

void receive_flush(struct queue_pair* qp) {
    struct receive_request request;

    while (take_own(qp, &request)) {
        completion_post(qp->adapter, QP(qp, cqn_rcv), CQE_RESPONSE_ERROR, qp_completion(qp, request.index, FLUSHED));
    }
}

static enum command_status create_shared_queue(const struct command* command) {
    const u8* ring = ADDRESS_OF(create_rmp_in, command->in, ctx.wq);
    struct shared_queue* queue = object_with_pages(sizeof(*queue), command, ADDRESS_OF(wq, ring, pas),
                                                   GET(wq, ring, log_wq_pg_sz), GET(wq, ring, page_offset));

    queue->log_entries = GET(wq, ring, log_wq_sz);
    queue->log_stride = GET(wq, ring, log_wq_stride);
    queue->doorbell_record = GET(wq, ring, dbr_addr);
    return object_add(command, SHARED_RECEIVE_QUEUE, queue);
}

static enum command_status destroy_shared_queue(const struct command* command) {
    return object_destroy(command, SHARED_RECEIVE_QUEUE);
}

const struct command_handler receive_commands[] = {
    {MLX5_CMD_OP_CREATE_RMP, create_shared_queue},
    {MLX5_CMD_OP_DESTROY_RMP, destroy_shared_queue},
    {0, NULL},
};

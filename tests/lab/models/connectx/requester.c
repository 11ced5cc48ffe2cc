// SPDX-License-Identifier: GPL-2.0
/* The sending side of a queue pair: it takes work requests, repeats lost ones, and completes them. */
#include "queue_pair.h"

enum {
    /* 0.5 s. The other guest's QEMU may have to wait that long for a CPU. */
    SHORTEST_TIMEOUT_CODE = 17,
    RECEIVER_WAIT_NS = 640000,
    WAIT_FOR_EVER = 7,
    LARGEST_MESSAGE = 1 << 30,
};

static void wait_for(struct queue_pair* qp, enum requester_state state, int64_t nanoseconds) {
    qp->requester = state;
    timer_mod(qp->timer, qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL) + nanoseconds);
}

static const u8* data_segments(const struct queue_pair* qp) {
    const struct address_vector* vector = (const struct address_vector*)qp->wqe.segments;
    enum opcode opcode = qp->wqe.opcode;

    if (QP(qp, st) != SERVICE_RC) {
        return qp->wqe.segments + (be32_to_cpu(vector->extended_and_qpn) >> 31 ? sizeof(*vector) : SEGMENT_BYTES);
    }
    if (opcode == OPCODE_SEND || opcode == OPCODE_SEND_WITH_IMMEDIATE) {
        return qp->wqe.segments;
    }
    return qp->wqe.segments + (is_atomic(opcode) ? 2 : 1) * SEGMENT_BYTES;
}

static u64 message_length(const struct queue_pair* qp) {
    return segments_length(data_segments(qp), wqe_end(&qp->wqe));
}

static void complete(struct queue_pair* qp, enum syndrome syndrome) {
    struct completion completion = qp_completion(qp, qp->sends_done, syndrome);

    completion.opcode_and_qpn |= cpu_to_be32(qp->wqe.opcode << 24);
    completion.byte_count = cpu_to_be32(qp->wqe.opcode == OPCODE_READ ? message_length(qp) : 0);
    timer_del(qp->timer);
    qp->requester = IDLE;
    qp->timeouts = qp->receiver_waits = 0;
    qp->sends_done += wqe_blocks(&qp->wqe);
    if (syndrome || wqe_is_signalled(&qp->wqe)) {
        qp->adapter->controls[COMPLETIONS] += QP(qp, st) == SERVICE_RC;
        completion_post(qp->adapter, QP(qp, cqn_snd), syndrome ? CQE_REQUEST_ERROR : CQE_REQUEST, completion);
    }
    if (syndrome && syndrome != FLUSHED) {
        COUNT(qp->adapter, req_cqe_error);
        qp_fail(qp);
    }
}

/* Returns NULL when it has completed the work request with an error. */
static struct message* build_message(struct queue_pair* qp, enum message_kind kind) {
    enum opcode opcode = qp->wqe.opcode;
    bool has_payload = opcode != OPCODE_READ && !is_atomic(opcode);
    u64 length = message_length(qp);

    if (length > (kind == DATAGRAM ? qp_mtu(qp) : LARGEST_MESSAGE)) {
        complete(qp, LOCAL_LENGTH_ERROR);
        return NULL;
    }
    g_autofree struct message* message = message_new(kind, has_payload ? length : 0);
    enum syndrome syndrome =
        has_payload ? segments_gather(qp->adapter, QP(qp, pd), data_segments(qp), wqe_end(&qp->wqe), message->payload)
                    : SUCCESS;
    if (syndrome) {
        complete(qp, syndrome);
        return NULL;
    }
    message->route = qp_route(qp);
    message->opcode = opcode;
    message->mtu = qp_mtu(qp);
    message->length = length;
    message->immediate = qp->wqe.immediate;
    return g_steal_pointer(&message);
}

static void send_request(struct queue_pair* qp) {
    g_autofree struct message* request = build_message(qp, REQUEST);
    int timeout_code = QP(qp, primary_address_path.ack_timeout);

    if (!request) {
        return;
    }
    request->psn = QP(qp, next_send_psn);
    request->address = ldq_be_p(qp->wqe.segments);
    request->key = ldl_be_p(qp->wqe.segments + 8);
    request->swap_or_add = ldq_be_p(qp->wqe.segments + SEGMENT_BYTES);
    request->compare = ldq_be_p(qp->wqe.segments + SEGMENT_BYTES + 8);
    qp->requester = AWAITING_ANSWER;
    fabric_send(qp->adapter, request);
    /* Within one guest the answer has come by now. A code of 0 means no timeout. */
    if (qp->requester == AWAITING_ANSWER && timeout_code) {
        wait_for(qp, AWAITING_ANSWER, 4096LL << MAX(timeout_code, SHORTEST_TIMEOUT_CODE));
    }
}

static void send_datagram(struct queue_pair* qp) {
    const struct address_vector* vector = (const struct address_vector*)qp->wqe.segments;
    u32 global = data_segments(qp) > vector->gid ? be32_to_cpu(vector->grh_and_gid_index) : 0;
    struct roce_address source = port_gid(qp->adapter, extract32(global, 20, 8));
    g_autofree struct message* datagram = build_message(qp, DATAGRAM);

    if (!datagram) {
        return;
    }
    datagram->key = be32_to_cpu(vector->q_key) >> 31 ? QP(qp, q_key) : be32_to_cpu(vector->q_key);
    datagram->route.destination = qp->adapter->is_roce ? address_of_mac(vector->mac) : be16_to_cpu(vector->lid);
    datagram->route.destination_qpn = be32_to_cpu(vector->extended_and_qpn) & MASK_24_BITS;
    datagram->route.has_gids = qp->adapter->is_roce || global >> 30;
    datagram->route.roce_version = source.version;
    memcpy(datagram->route.source_gid, source.gid, GID_BYTES);
    memcpy(datagram->route.destination_gid, vector->gid, GID_BYTES);
    fabric_send(qp->adapter, datagram);
    complete(qp, SUCCESS);
}

static void execute(struct queue_pair* qp) {
    enum opcode opcode = qp->wqe.opcode;
    bool is_send = opcode == OPCODE_SEND || opcode == OPCODE_SEND_WITH_IMMEDIATE;
    bool is_rdma = opcode == OPCODE_WRITE || opcode == OPCODE_WRITE_WITH_IMMEDIATE || opcode == OPCODE_READ;

    if (QP(qp, state) == QP_ERROR) {
        complete(qp, FLUSHED);
    } else if (opcode == OPCODE_NOP || is_for_management(QP(qp, st))) {
        /* No subnet manager or connection manager listens. */
        complete(qp, SUCCESS);
    } else if (opcode == OPCODE_UMR) {
        complete(qp, key_update(qp->adapter, &qp->wqe));
    } else if (QP(qp, st) == SERVICE_UD && is_send) {
        send_datagram(qp);
    } else if (QP(qp, st) == SERVICE_RC && (is_send || is_rdma || is_atomic(opcode))) {
        qp->adapter->controls[WORK_REQUESTS]++;
        send_request(qp);
    } else {
        complete(qp, LOCAL_QP_OPERATION_ERROR);
    }
}

static bool may_start(struct queue_pair* qp) {
    const u32* controls = qp->adapter->controls;
    bool is_driver_queue = QP(qp, st) == SERVICE_UMR;

    if (controls[CRASH] || (qp->requester != IDLE && qp->requester != DUE) ||
        qp->sends_done == (u16)read_doorbell_record(qp->adapter, QP(qp, dbr_addr) + sizeof(u32))) {
        return false;
    }
    if (QP(qp, state) != QP_RTS || is_driver_queue) {
        return QP(qp, state) == QP_RTS || QP(qp, state) == QP_ERROR;
    }
    if (controls[LATENCY_MICROSECONDS] && qp->requester == IDLE) {
        wait_for(qp, DELAYED, controls[LATENCY_MICROSECONDS] * 1000LL);
        return false;
    }
    return !controls[STALL];
}

void requester_run(struct queue_pair* qp) {
    /* The receive queue comes first in the buffer. */
    u64 start =
        QP(qp, rq_type) == OWN_RECEIVE_QUEUE ? SEGMENT_BYTES << (QP(qp, log_rq_size) + QP(qp, log_rq_stride)) : 0;

    if (qp->is_running) {
        return;
    }
    qp->is_running = true;
    while (may_start(qp)) {
        send_wqe_read(qp->adapter, &qp->pages, start, QP(qp, log_sq_size), qp->sends_done, &qp->wqe);
        execute(qp);
    }
    qp->is_running = false;
}

void requester_abort(struct queue_pair* qp) {
    if (qp->requester == AWAITING_ANSWER || qp->requester == AWAITING_RECEIVER) {
        complete(qp, FLUSHED);
    }
    timer_del(qp->timer);
    qp->requester = IDLE;
    requester_run(qp);
}

void requester_timer(void* object) {
    struct queue_pair* qp = object;

    if (qp->requester == DELAYED) {
        qp->requester = DUE;
    } else if (qp->requester == AWAITING_RECEIVER) {
        send_request(qp);
    } else {
        COUNT(qp->adapter, local_ack_timeout_err);
        if (qp->timeouts++ < QP(qp, retry_count)) {
            send_request(qp);
        } else {
            COUNT(qp->adapter, req_transport_retries_exceeded);
            complete(qp, RETRIES_EXCEEDED);
        }
    }
    requester_run(qp);
}

static enum syndrome store_result(struct queue_pair* qp, struct message* answer) {
    if (answer->syndrome || !answer->bytes) {
        return answer->syndrome;
    }
    if (answer->mtu != qp_mtu(qp) && answer->bytes > MIN(answer->mtu, qp_mtu(qp))) {
        return BAD_RESPONSE;
    }
    return segments_scatter(qp->adapter, QP(qp, pd), data_segments(qp), wqe_end(&qp->wqe), answer->payload,
                            answer->bytes);
}

void requester_take_answer(struct queue_pair* qp, struct message* answer) {
    if (qp->requester != AWAITING_ANSWER || answer->psn != QP(qp, next_send_psn)) {
        return;
    }
    if (answer->syndrome != RECEIVER_NOT_READY) {
        SET(qpc, qp->context, next_send_psn, psn_after(answer->psn, message_length(qp), qp_mtu(qp)));
        complete(qp, store_result(qp, answer));
    } else if (QP(qp, rnr_retry) == WAIT_FOR_EVER || qp->receiver_waits++ < QP(qp, rnr_retry)) {
        COUNT(qp->adapter, rnr_nak_retry_err);
        qp->timeouts = 0;
        wait_for(qp, AWAITING_RECEIVER, RECEIVER_WAIT_NS);
    } else {
        complete(qp, RNR_RETRIES_EXCEEDED);
    }
    requester_run(qp);
}

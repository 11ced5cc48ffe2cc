/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LAB_CONNECTX_QUEUE_PAIR_H
#define LAB_CONNECTX_QUEUE_PAIR_H

#include "fabric.h"
/* */
#include <qemu/timer.h>

enum qp_state { QP_RESET = 0, QP_INIT = 1, QP_RTR = 2, QP_RTS = 3, QP_ERROR = 6 };
enum qp_service { SERVICE_RC = 0, SERVICE_UD = 2, SERVICE_QP0 = 7, SERVICE_QP1 = 8, SERVICE_UMR = 0xc };
enum receive_queue_type { OWN_RECEIVE_QUEUE, SHARED_QUEUE };

/* The requester has one message on the wire at a time. */
enum requester_state { IDLE, DELAYED, DUE, AWAITING_ANSWER, AWAITING_RECEIVER };

struct queue_pair {
    struct adapter* adapter;
    u32 number;
    u8 context[BYTES_OF(qpc)];
    u32 enhanced_options;

    enum requester_state requester;
    bool is_running;
    QEMUTimer* timer;
    u16 sends_done;
    struct send_wqe wqe;
    u32 timeouts;
    u32 receiver_waits;

    u16 receives_done;
    /* A repeated request is answered again, and only a READ is executed again. */
    bool has_answered;
    u32 last_psn;
    u64 last_atomic_result;

    struct pages pages;
};

#define QP(qp, field) GET(qpc, (qp)->context, field)

static inline bool is_for_management(enum qp_service service) {
    return service == SERVICE_QP0 || service == SERVICE_QP1;
}

static inline u32 qp_mtu(const struct queue_pair* qp) {
    return 128U << QP(qp, mtu);
}

static inline u32 psn_after(u32 psn, u32 length, u32 mtu) {
    return (psn + MAX(1, DIV_ROUND_UP((u64)length, mtu))) & MASK_24_BITS;
}

static inline bool is_atomic(enum opcode opcode) {
    return opcode == OPCODE_COMPARE_AND_SWAP || opcode == OPCODE_FETCH_AND_ADD;
}

/* queue_pair.c */
void qp_free(void* qp);
void qp_fail(struct queue_pair* qp);
struct route qp_route(const struct queue_pair* qp);
struct completion qp_completion(const struct queue_pair* qp, u16 wqe_counter, enum syndrome syndrome);

/* requester.c */
void requester_run(struct queue_pair* qp);
void requester_abort(struct queue_pair* qp);
void requester_timer(void* qp);
void requester_take_answer(struct queue_pair* qp, struct message* answer);

/* responder.c */
void responder_take_request(struct queue_pair* qp, struct message* request);
void responder_take_datagram(struct queue_pair* qp, struct message* datagram);

/* receive.c: takes a receive request, fills it with `length` bytes, and completes it. */
enum syndrome receive_message(struct queue_pair* qp, const struct message* message, u8* bytes, u32 length);
void receive_flush(struct queue_pair* qp);

#endif

// SPDX-License-Identifier: GPL-2.0
/* The life of a queue pair: its commands and its states. */
#include "queue_pair.h"

/* Of enhanced connection establishment (ECE), the options that a RoCE adapter offers. */
enum { OFFERED_OPTIONS = 0x30000002 };
enum { CHANGES_READS = 2, CHANGES_ATOMICS = 4, CHANGES_WRITES = 8, CHANGES_P_KEY = 0x10, CHANGES_Q_KEY = 0x20 };

void qp_free(void* object) {
    struct queue_pair* qp = object;

    timer_free(qp->timer);
    g_free(qp);
}

void qp_fail(struct queue_pair* qp) {
    if (QP(qp, state) == QP_ERROR) {
        return;
    }
    SET(qpc, qp->context, state, QP_ERROR);
    requester_abort(qp);
    receive_flush(qp);
    if (QP(qp, rq_type) == SHARED_QUEUE) {
        event_about_queue(qp->adapter, EVENT_LAST_WQE, qp->number);
    }
}

struct route qp_route(const struct queue_pair* qp) {
    const struct adapter* adapter = qp->adapter;
    const u8* path = ADDRESS_OF(qpc, qp->context, primary_address_path);
    struct roce_address source = port_gid(adapter, GET(ads, path, src_addr_index));
    struct route route = {
        .source = adapter->address,
        .destination = adapter->is_roce ? address_of_mac(ADDRESS_OF(ads, path, rmac_47_32)) : GET(ads, path, rlid),
        .source_qpn = qp->number,
        .destination_qpn = QP(qp, remote_qpn),
        .p_key = port_p_key(adapter, GET(ads, path, pkey_index)),
        .has_gids = adapter->is_roce || GET(ads, path, grh),
        .roce_version = source.version,
    };

    memcpy(route.source_gid, source.gid, GID_BYTES);
    memcpy(route.destination_gid, ADDRESS_OF(ads, path, rgid_rip), GID_BYTES);
    return route;
}

/* The firmware's own codes are not public. These are the ones that users' logs most often show with each status. */
static u8 vendor_syndrome_of(enum syndrome syndrome) {
    static const u8 codes[] = {
        [LOCAL_PROTECTION_ERROR] = 0x51, [FLUSHED] = 0xf9,
        [REMOTE_INVALID_REQUEST] = 0x8a, [REMOTE_ACCESS_ERROR] = 0x88,
        [REMOTE_OPERATION_ERROR] = 0x89, [RETRIES_EXCEEDED] = 0x81,
        [RNR_RETRIES_EXCEEDED] = 0x87,
    };

    return codes[syndrome];
}

struct completion qp_completion(const struct queue_pair* qp, u16 wqe_counter, enum syndrome syndrome) {
    return (struct completion){
        .user_index = cpu_to_be32(QP(qp, user_index)),
        .opcode_and_qpn = cpu_to_be32(qp->number),
        .wqe_counter = cpu_to_be16(wqe_counter),
        .syndrome = syndrome,
        .vendor_syndrome = vendor_syndrome_of(syndrome),
    };
}

static enum command_status create(const struct command* command) {
    const u8* context = ADDRESS_OF(create_qp_in, command->in, qpc);
    enum qp_service service = GET(qpc, context, st);

    if (service != SERVICE_RC && service != SERVICE_UD && service != SERVICE_UMR && !is_for_management(service)) {
        return COMMAND_BAD_PARAMETER;
    }
    struct queue_pair* qp = object_with_pages(sizeof(*qp), command, ADDRESS_OF(create_qp_in, command->in, pas),
                                              GET(qpc, context, log_page_size), GET(qpc, context, page_offset));
    enum command_status status = object_add(command, QUEUE_PAIR, qp);

    if (status != COMMAND_OK) {
        return status;
    }
    memcpy(qp->context, context, sizeof(qp->context));
    qp->adapter = command->adapter;
    qp->number = object_number(command->out);
    qp->timer = timer_new_ns(QEMU_CLOCK_VIRTUAL, requester_timer, qp);
    qp->enhanced_options = qp->adapter->is_roce ? OFFERED_OPTIONS : 0;
    SET(create_qp_out, command->out, ece, qp->enhanced_options);
    return COMMAND_OK;
}

static enum command_status destroy(const struct command* command) {
    return object_destroy(command, QUEUE_PAIR);
}

static enum command_status query(const struct command* command) {
    const struct queue_pair* qp = object_find(command->adapter, QUEUE_PAIR, object_number(command->in));

    if (!qp) {
        return COMMAND_BAD_RESOURCE;
    }
    memcpy(ADDRESS_OF(query_qp_out, command->out, qpc), qp->context, sizeof(qp->context));
    return COMMAND_OK;
}

static void take_optional(struct queue_pair* qp, const u8* wanted, u32 changes) {
    if (changes & CHANGES_READS) {
        COPY(qpc, qp->context, wanted, rre);
    }
    if (changes & CHANGES_ATOMICS) {
        COPY(qpc, qp->context, wanted, rae);
    }
    if (changes & CHANGES_WRITES) {
        COPY(qpc, qp->context, wanted, rwe);
    }
    if (changes & CHANGES_P_KEY) {
        COPY(qpc, qp->context, wanted, primary_address_path.pkey_index);
    }
    if (changes & CHANGES_Q_KEY) {
        COPY(qpc, qp->context, wanted, q_key);
    }
}

static void to_init(struct queue_pair* qp, const u8* wanted) {
    take_optional(qp, wanted, ~0U);
    COPY(qpc, qp->context, wanted, pd);
    COPY(qpc, qp->context, wanted, cqn_snd);
    COPY(qpc, qp->context, wanted, cqn_rcv);
    COPY(qpc, qp->context, wanted, primary_address_path.vhca_port_num);
}

static void to_ready_to_receive(struct queue_pair* qp, const u8* wanted) {
    u32 p_key_index = QP(qp, primary_address_path.pkey_index);

    memcpy(ADDRESS_OF(qpc, qp->context, primary_address_path), ADDRESS_OF(qpc, wanted, primary_address_path),
           BYTES_OF(ads));
    SET(qpc, qp->context, primary_address_path.pkey_index, p_key_index);
    COPY(qpc, qp->context, wanted, mtu);
    COPY(qpc, qp->context, wanted, remote_qpn);
    COPY(qpc, qp->context, wanted, next_rcv_psn);
    COPY(qpc, qp->context, wanted, log_rra_max);
    COPY(qpc, qp->context, wanted, min_rnr_nak);
}

static void to_ready_to_send(struct queue_pair* qp, const u8* wanted) {
    COPY(qpc, qp->context, wanted, next_send_psn);
    COPY(qpc, qp->context, wanted, retry_count);
    COPY(qpc, qp->context, wanted, rnr_retry);
    COPY(qpc, qp->context, wanted, log_sra_max);
    COPY(qpc, qp->context, wanted, primary_address_path.ack_timeout);
}

static void to_reset(struct queue_pair* qp, const u8* wanted) {
    timer_del(qp->timer);
    qp->requester = IDLE;
    qp->sends_done = qp->receives_done = 0;
    qp->timeouts = qp->receiver_waits = 0;
    qp->has_answered = false;
}

static void to_error(struct queue_pair* qp, const u8* wanted) {
    qp_fail(qp);
}

enum { FROM_ANY_STATE = -1 };
static const struct transition {
    u16 opcode;
    int from;
    enum qp_state to;
    void (*apply)(struct queue_pair* qp, const u8* wanted);
} transitions[] = {
    {MLX5_CMD_OP_RST2INIT_QP, QP_RESET, QP_INIT, to_init},
    {MLX5_CMD_OP_INIT2INIT_QP, QP_INIT, QP_INIT, NULL},
    {MLX5_CMD_OP_INIT2RTR_QP, QP_INIT, QP_RTR, to_ready_to_receive},
    {MLX5_CMD_OP_RTR2RTS_QP, QP_RTR, QP_RTS, to_ready_to_send},
    {MLX5_CMD_OP_RTS2RTS_QP, QP_RTS, QP_RTS, NULL},
    {MLX5_CMD_OP_2ERR_QP, FROM_ANY_STATE, QP_ERROR, to_error},
    {MLX5_CMD_OP_2RST_QP, FROM_ANY_STATE, QP_RESET, to_reset},
};

/* The commands of all transitions have one layout, as have their answers. */
static enum command_status modify(const struct command* command) {
    struct queue_pair* qp = object_find(command->adapter, QUEUE_PAIR, object_number(command->in));
    const u8* wanted = ADDRESS_OF(init2rtr_qp_in, command->in, qpc);
    u32 options = GET(init2rtr_qp_in, command->in, ece);
    const struct transition* transition = transitions;

    while (transition->opcode != GET(init2rtr_qp_in, command->in, opcode)) {
        transition++;
    }
    if (!qp) {
        return COMMAND_BAD_RESOURCE;
    }
    if (transition->from != FROM_ANY_STATE && transition->from != (int)QP(qp, state)) {
        return COMMAND_BAD_QP_STATE;
    }
    if (transition->apply) {
        transition->apply(qp, wanted);
    }
    take_optional(qp, wanted, GET(init2rtr_qp_in, command->in, opt_param_mask));
    SET(qpc, qp->context, state, transition->to);
    if (options) {
        qp->enhanced_options &= options;
    }
    SET(init2rtr_qp_out, command->out, ece, qp->enhanced_options);
    return COMMAND_OK;
}

const struct command_handler queue_pair_commands[] = {
    {MLX5_CMD_OP_CREATE_QP, create},
    {MLX5_CMD_OP_DESTROY_QP, destroy},
    {MLX5_CMD_OP_QUERY_QP, query},
    {MLX5_CMD_OP_RST2INIT_QP, modify},
    {MLX5_CMD_OP_INIT2INIT_QP, modify},
    {MLX5_CMD_OP_INIT2RTR_QP, modify},
    {MLX5_CMD_OP_RTR2RTS_QP, modify},
    {MLX5_CMD_OP_RTS2RTS_QP, modify},
    {MLX5_CMD_OP_2ERR_QP, modify},
    {MLX5_CMD_OP_2RST_QP, modify},
    {0, NULL},
};

// SPDX-License-Identifier: GPL-2.0
/* The network interface of a RoCE port, which ARP needs. There is no steering and no segmentation offload. */
#include "fabric.h"
/* */
#include <net/checksum.h>

enum { READY = 1, ETHERNET_HEADER_BYTES = 14, WANTS_CHECKSUMS = 0xc0 };

struct ethernet_queue {
    int log_entries;
    int log_stride;
    u64 doorbell_record;
    u32 completion_queue;
    bool is_ready;
    u16 done;
    struct pages pages;
};

/* It follows the control segment, and the data segments follow the headers that it holds. */
struct QEMU_PACKED ethernet_segment {
    u8 reserved0[4];
    u8 checksum_flags;
    u8 reserved1[7];
    u16 header_bytes;
    u8 headers[];
};

static void send_frame(struct adapter* adapter, const struct send_wqe* wqe) {
    const struct ethernet_segment* segment = (const struct ethernet_segment*)wqe->segments;
    u32 header_bytes = be16_to_cpu(segment->header_bytes) & 0x3ff;
    const u8* data = wqe->segments + ROUND_UP(sizeof(*segment) + header_bytes, SEGMENT_BYTES);
    g_autofree struct message* frame = message_new(FRAME, header_bytes + segments_length(data, wqe_end(wqe)));

    memcpy(frame->payload, segment->headers, header_bytes);
    if (segments_gather(adapter, ANY_DOMAIN, data, wqe_end(wqe), frame->payload + header_bytes) != SUCCESS) {
        return;
    }
    if (segment->checksum_flags & WANTS_CHECKSUMS) {
        net_checksum_calculate(frame->payload, (int)frame->bytes, CSUM_ALL);
    }
    frame->route.source = adapter->address;
    fabric_send(adapter, frame);
}

void ethernet_doorbell(struct adapter* adapter, u32 number) {
    struct ethernet_queue* queue = object_find(adapter, SEND_QUEUE, number);
    struct send_wqe wqe;

    while (queue && queue->is_ready &&
           queue->done != (u16)read_doorbell_record(adapter, queue->doorbell_record + sizeof(u32))) {
        send_wqe_read(adapter, &queue->pages, 0, queue->log_entries, queue->done, &wqe);
        if (wqe.opcode == OPCODE_SEND) {
            send_frame(adapter, &wqe);
        }
        if (wqe_is_signalled(&wqe)) {
            completion_post(adapter, queue->completion_queue, CQE_REQUEST,
                            (struct completion){.opcode_and_qpn = cpu_to_be32(wqe.opcode << 24 | number),
                                                .wqe_counter = cpu_to_be16(queue->done)});
        }
        queue->done += wqe_blocks(&wqe);
    }
}

static gboolean has_room(void* number, void* object, void* adapter) {
    const struct ethernet_queue* queue = object;

    return queue->is_ready && queue->done != (u16)read_doorbell_record(adapter, queue->doorbell_record);
}

void ethernet_receive(struct adapter* adapter, struct message* frame) {
    struct ethernet_queue* queue = g_hash_table_find(adapter->objects[RECEIVE_QUEUE], has_room, adapter);
    u8 wqe[LARGEST_RECEIVE_WQE];

    if (!queue || frame->bytes < ETHERNET_HEADER_BYTES) {
        return;
    }
    size_t wqe_bytes = MIN(1U << queue->log_stride, sizeof(wqe));
    u16 sum = ~net_raw_checksum(frame->payload + ETHERNET_HEADER_BYTES, (int)frame->bytes - ETHERNET_HEADER_BYTES);

    pages_read(adapter, &queue->pages, (u64)(queue->done % (1U << queue->log_entries)) << queue->log_stride, wqe,
               wqe_bytes);
    if (segments_scatter(adapter, ANY_DOMAIN, wqe, wqe + wqe_bytes, frame->payload, frame->bytes) == SUCCESS) {
        completion_post(adapter, queue->completion_queue, CQE_SEND,
                        (struct completion){.checksum = cpu_to_be16(sum),
                                            .byte_count = cpu_to_be32(frame->bytes),
                                            .wqe_counter = cpu_to_be16(queue->done++)});
    }
}

static enum command_status create(const struct command* command, enum object_kind kind, const u8* ring,
                                  u32 completion_queue) {
    struct ethernet_queue* queue =
        object_with_pages(sizeof(*queue), command, ADDRESS_OF(wq, ring, pas), GET(wq, ring, log_wq_pg_sz), 0);

    queue->log_entries = GET(wq, ring, log_wq_sz);
    queue->log_stride = GET(wq, ring, log_wq_stride);
    queue->doorbell_record = GET(wq, ring, dbr_addr);
    queue->completion_queue = completion_queue;
    return object_add(command, kind, queue);
}

static enum command_status set_state(const struct command* command, enum object_kind kind, int state) {
    struct ethernet_queue* queue = object_find(command->adapter, kind, object_number(command->in));

    if (!queue) {
        return COMMAND_BAD_RESOURCE;
    }
    queue->is_ready = state == READY;
    return COMMAND_OK;
}

static enum command_status create_send_queue(const struct command* command) {
    return create(command, SEND_QUEUE, ADDRESS_OF(create_sq_in, command->in, ctx.wq),
                  GET(create_sq_in, command->in, ctx.cqn));
}

static enum command_status create_receive_queue(const struct command* command) {
    return create(command, RECEIVE_QUEUE, ADDRESS_OF(create_rq_in, command->in, ctx.wq),
                  GET(create_rq_in, command->in, ctx.cqn));
}

static enum command_status modify_send_queue(const struct command* command) {
    return set_state(command, SEND_QUEUE, GET(modify_sq_in, command->in, ctx.state));
}

static enum command_status modify_receive_queue(const struct command* command) {
    return set_state(command, RECEIVE_QUEUE, GET(modify_rq_in, command->in, ctx.state));
}

static enum command_status destroy_send_queue(const struct command* command) {
    return object_destroy(command, SEND_QUEUE);
}

static enum command_status destroy_receive_queue(const struct command* command) {
    return object_destroy(command, RECEIVE_QUEUE);
}

const struct command_handler ethernet_commands[] = {
    {MLX5_CMD_OP_CREATE_SQ, create_send_queue},
    {MLX5_CMD_OP_MODIFY_SQ, modify_send_queue},
    {MLX5_CMD_OP_DESTROY_SQ, destroy_send_queue},
    {MLX5_CMD_OP_CREATE_RQ, create_receive_queue},
    {MLX5_CMD_OP_MODIFY_RQ, modify_receive_queue},
    {MLX5_CMD_OP_DESTROY_RQ, destroy_receive_queue},
    {0, NULL},
};

// SPDX-License-Identifier: GPL-2.0
/* Event queues, which raise interrupts, and the completion queues that report to them. */
#include "adapter.h"
/* */
#include <hw/pci/msix.h>

enum { ENTRY_BYTES = 64, QUEUE_NUMBER_WORD = 6 };

struct ring {
    int log_entries;
    int entry_bytes;
    u32 produced;
    u32 consumed;
    bool is_armed;
};

struct event_queue {
    struct ring ring;
    int vector;
    u64 wanted_types;
    struct pages pages;
};

struct completion_queue {
    struct ring ring;
    u32 event_queue;
    u64 doorbell_record;
    bool has_overrun;
    struct pages pages;
};

static u32 unread(const struct ring* ring) {
    return (ring->produced - ring->consumed) & MASK_24_BITS;
}

/* The last bit of an entry is the parity of the pass through the ring. It hands the entry over, so it goes last. */
static void ring_put(struct adapter* adapter, struct ring* ring, const struct pages* pages, u8* entry) {
    u64 end = (ring->produced % (1U << ring->log_entries) + 1ULL) * ring->entry_bytes;

    entry[ENTRY_BYTES - 1] |= ring->produced++ >> ring->log_entries & 1;
    pages_write(adapter, pages, end - ENTRY_BYTES, entry, ENTRY_BYTES - 1);
    pages_write(adapter, pages, end - 1, entry + ENTRY_BYTES - 1, 1);
}

static bool ring_fires(struct ring* ring) {
    bool fires = ring->is_armed && unread(ring);

    ring->is_armed &= !fires;
    return fires;
}

static void event_post(struct adapter* adapter, struct event_queue* queue, struct event event) {
    if (!queue) {
        return;
    }
    ring_put(adapter, &queue->ring, &queue->pages, (u8*)&event);
    if (ring_fires(&queue->ring)) {
        msix_notify(&adapter->pci, queue->vector);
    }
}

static gboolean wants(void* number, void* queue, void* type) {
    return extract64(((struct event_queue*)queue)->wanted_types, GPOINTER_TO_INT(type), 1) != 0;
}

static struct event_queue* queue_for(struct adapter* adapter, enum event_type type) {
    return g_hash_table_find(adapter->objects[EVENT_QUEUE], wants, GINT_TO_POINTER(type));
}

bool event_is_wanted(struct adapter* adapter, enum event_type type) {
    return queue_for(adapter, type);
}

void event_raise(struct adapter* adapter, struct event event) {
    if (!adapter->controls[CRASH]) {
        event_post(adapter, queue_for(adapter, event.type), event);
    }
}

void event_about_queue(struct adapter* adapter, enum event_type type, u32 number) {
    event_raise(adapter, (struct event){.type = type, .data[QUEUE_NUMBER_WORD] = cpu_to_be32(number)});
}

void event_queue_doorbell(struct adapter* adapter, u32 value, bool arm) {
    struct event_queue* queue = object_find(adapter, EVENT_QUEUE, value >> 24);

    if (!queue) {
        return;
    }
    queue->ring.consumed = value;
    queue->ring.is_armed |= arm;
    if (ring_fires(&queue->ring)) {
        msix_notify(&adapter->pci, queue->vector);
    }
}

static void report_completions(struct adapter* adapter, struct completion_queue* queue, u32 number) {
    if (ring_fires(&queue->ring)) {
        event_post(adapter, object_find(adapter, EVENT_QUEUE, queue->event_queue),
                   (struct event){.type = EVENT_COMPLETION, .data[QUEUE_NUMBER_WORD] = cpu_to_be32(number)});
    }
}

void completion_post(struct adapter* adapter, u32 number, enum completion_kind kind, struct completion completion) {
    enum { OVERRUN = 1 };
    struct completion_queue* queue = object_find(adapter, COMPLETION_QUEUE, number);

    if (!queue || queue->has_overrun || adapter->controls[CRASH]) {
        return;
    }
    if (unread(&queue->ring) >> queue->ring.log_entries) {
        queue->ring.consumed = read_doorbell_record(adapter, queue->doorbell_record);
        queue->has_overrun = unread(&queue->ring) >> queue->ring.log_entries;
    }
    if (queue->has_overrun) {
        event_raise(adapter,
                    (struct event){.type = EVENT_CQ_ERROR, .data = {cpu_to_be32(number), 0, cpu_to_be32(OVERRUN)}});
        return;
    }
    completion.kind_and_owner = kind << 4;
    ring_put(adapter, &queue->ring, &queue->pages, (u8*)&completion);
    report_completions(adapter, queue, number);
}

void completion_queue_arm(struct adapter* adapter, u32 number, u32 consumed) {
    struct completion_queue* queue = object_find(adapter, COMPLETION_QUEUE, number);

    if (queue) {
        queue->ring.consumed = consumed;
        queue->ring.is_armed = true;
        report_completions(adapter, queue, number);
    }
}

static enum command_status create_event_queue(const struct command* command) {
    const u8* context = ADDRESS_OF(create_eq_in, command->in, eq_context_entry);
    struct event_queue* queue = object_with_pages(sizeof(*queue), command, ADDRESS_OF(create_eq_in, command->in, pas),
                                                  GET(eqc, context, log_page_size), 0);

    queue->ring = (struct ring){.log_entries = GET(eqc, context, log_eq_size), .entry_bytes = ENTRY_BYTES};
    queue->vector = GET(eqc, context, intr);
    queue->wanted_types = ldq_be_p(ADDRESS_OF(create_eq_in, command->in, event_bitmask));
    return object_add(command, EVENT_QUEUE, queue);
}

static enum command_status create_completion_queue(const struct command* command) {
    const u8* context = ADDRESS_OF(create_cq_in, command->in, cq_context);
    struct completion_queue* queue =
        object_with_pages(sizeof(*queue), command, ADDRESS_OF(create_cq_in, command->in, pas),
                          GET(cqc, context, log_page_size), GET(cqc, context, page_offset));

    queue->ring.log_entries = GET(cqc, context, log_cq_size);
    queue->ring.entry_bytes = GET(cqc, context, cqe_sz) ? 2 * ENTRY_BYTES : ENTRY_BYTES;
    queue->event_queue = GET(cqc, context, c_eqn_or_apu_element);
    queue->doorbell_record = GET(cqc, context, dbr_addr);
    return object_add(command, COMPLETION_QUEUE, queue);
}

static enum command_status destroy_event_queue(const struct command* command) {
    return object_destroy(command, EVENT_QUEUE);
}

static enum command_status destroy_completion_queue(const struct command* command) {
    return object_destroy(command, COMPLETION_QUEUE);
}

const struct command_handler event_commands[] = {
    {MLX5_CMD_OP_CREATE_EQ, create_event_queue},
    {MLX5_CMD_OP_DESTROY_EQ, destroy_event_queue},
    {MLX5_CMD_OP_CREATE_CQ, create_completion_queue},
    {MLX5_CMD_OP_DESTROY_CQ, destroy_completion_queue},
    {0, NULL},
};

// SPDX-License-Identifier: GPL-2.0
/* The firmware's command queue. */
#include "adapter.h"

enum { INLINE_BYTES = 16, MAILBOX_BYTES = 512, NEXT_MAILBOX_OFFSET = 560, LARGEST_FIXED_LAYOUT = 8192 };

struct QEMU_PACKED slot {
    u8 type[4];
    u32 in_length;
    u64 in_mailbox;
    u8 in[INLINE_BYTES];
    u8 out[INLINE_BYTES];
    u64 out_mailbox;
    u32 out_length;
    u8 token[3];
    u8 status_and_owner;
};

static enum command_status succeed(const struct command* command) {
    return COMMAND_OK;
}

/* For objects whose contents make no difference here. */
static enum command_status allocate_number(const struct command* command) {
    SET(alloc_pd_out, command->out, pd, ++command->adapter->last_plain_number);
    return COMMAND_OK;
}

/* Any doorbell page serves any queue, so pages may be handed out twice. */
static enum command_status allocate_doorbell_page(const struct command* command) {
    u32 pages = (BAR_BYTES - DOORBELL_PAGES_OFFSET) / PAGE_BYTES;

    SET(alloc_uar_out, command->out, uar, DOORBELL_PAGES_OFFSET / PAGE_BYTES + command->adapter->last_uar++ % pages);
    return COMMAND_OK;
}

#define NUMBERED(name) \
    { MLX5_CMD_OP_##name, allocate_number }
#define ACCEPTED(name) \
    { MLX5_CMD_OP_##name, succeed }
static const struct command_handler plain_commands[] = {
    {MLX5_CMD_OP_ALLOC_UAR, allocate_doorbell_page},
    NUMBERED(ALLOC_PD),
    NUMBERED(ALLOC_XRCD),
    NUMBERED(CREATE_XRC_SRQ),
    NUMBERED(ALLOC_TRANSPORT_DOMAIN),
    NUMBERED(CREATE_TIS),
    NUMBERED(CREATE_TIR),
    NUMBERED(CREATE_RQT),
    NUMBERED(CREATE_FLOW_TABLE),
    NUMBERED(CREATE_FLOW_GROUP),
    ACCEPTED(ENABLE_HCA),
    ACCEPTED(DISABLE_HCA),
    ACCEPTED(SET_ISSI),
    ACCEPTED(SET_HCA_CAP),
    ACCEPTED(INIT_HCA),
    ACCEPTED(TEARDOWN_HCA),
    ACCEPTED(NOP),
    ACCEPTED(QUERY_PAGES),
    ACCEPTED(MANAGE_PAGES),
    ACCEPTED(DEALLOC_PD),
    ACCEPTED(DEALLOC_UAR),
    ACCEPTED(DEALLOC_XRCD),
    ACCEPTED(DESTROY_XRC_SRQ),
    ACCEPTED(DEALLOC_Q_COUNTER),
    ACCEPTED(MODIFY_HCA_VPORT_CONTEXT),
    ACCEPTED(MODIFY_CQ),
    ACCEPTED(DEALLOC_TRANSPORT_DOMAIN),
    ACCEPTED(DESTROY_TIS),
    ACCEPTED(DESTROY_TIR),
    ACCEPTED(DESTROY_RQT),
    ACCEPTED(MODIFY_TIR),
    ACCEPTED(MODIFY_RQT),
    ACCEPTED(MODIFY_NIC_VPORT_CONTEXT),
    ACCEPTED(MODIFY_VPORT_STATE),
    ACCEPTED(DESTROY_FLOW_TABLE),
    ACCEPTED(DESTROY_FLOW_GROUP),
    ACCEPTED(SET_FLOW_TABLE_ENTRY),
    ACCEPTED(DELETE_FLOW_TABLE_ENTRY),
    ACCEPTED(SET_FLOW_TABLE_ROOT),
    ACCEPTED(MODIFY_FLOW_TABLE),
    {0, NULL},
};

static enum command_status dispatch(const struct command* command) {
    static const struct command_handler* const parts[] = {
        queue_pair_commands, key_commands,      event_commands,      port_commands,
        receive_commands,    ethernet_commands, capability_commands, plain_commands,
    };

    for (size_t part = 0; part < ARRAY_SIZE(parts); part++) {
        for (const struct command_handler* handler = parts[part]; handler->run; handler++) {
            if (handler->opcode == GET(nop_in, command->in, opcode)) {
                return handler->run(command);
            }
        }
    }
    return COMMAND_BAD_OPCODE;
}

/* What does not fit into the slot lies in a chain of mailboxes. */
static void move_mailboxes(struct adapter* adapter, u64 mailbox, u8* bytes, u32 length, DMADirection direction) {
    for (u32 done = INLINE_BYTES; done < length; done += MAILBOX_BYTES) {
        pci_dma_rw(&adapter->pci, be64_to_cpu(mailbox), bytes + done, MIN(length - done, MAILBOX_BYTES), direction,
                   MEMTXATTRS_UNSPECIFIED);
        pci_dma_read(&adapter->pci, be64_to_cpu(mailbox) + NEXT_MAILBOX_OFFSET, &mailbox, sizeof(mailbox));
    }
}

static void run_slot(struct adapter* adapter, int index) {
    u64 address = adapter->command_queue + index * sizeof(struct slot);
    /* The driver polls for the command that creates the event queue, and for the one that destroys it. */
    bool had_event_queue = event_is_wanted(adapter, EVENT_COMMAND_DONE);
    struct slot slot;

    pci_dma_read(&adapter->pci, address, &slot, sizeof(slot));
    u32 in_length = be32_to_cpu(slot.in_length);
    g_autofree u8* in = g_malloc0(in_length + LARGEST_FIXED_LAYOUT);
    g_autofree u8* out = g_malloc0(be32_to_cpu(slot.out_length) + LARGEST_FIXED_LAYOUT);
    memcpy(in, slot.in, INLINE_BYTES);
    move_mailboxes(adapter, slot.in_mailbox, in, in_length, DMA_DIRECTION_TO_DEVICE);

    enum command_status status = dispatch(&(struct command){adapter, in, in + in_length, out});
    adapter->controls[COMMANDS]++;
    adapter->controls[REFUSED_COMMANDS] += status != COMMAND_OK;

    SET(nop_out, out, status, status);
    memcpy(slot.out, out, INLINE_BYTES);
    move_mailboxes(adapter, slot.out_mailbox, out, be32_to_cpu(slot.out_length), DMA_DIRECTION_FROM_DEVICE);
    pci_dma_write(&adapter->pci, address, &slot, offsetof(struct slot, status_and_owner));
    pci_dma_write(&adapter->pci, address + offsetof(struct slot, status_and_owner), &(u8){0}, 1);
    if (had_event_queue) {
        event_raise(adapter, (struct event){.type = EVENT_COMMAND_DONE, .data[0] = cpu_to_be32(1U << index)});
    }
}

void commands_run(struct adapter* adapter, u32 slots) {
    for (; slots; slots &= slots - 1) {
        run_slot(adapter, ctz32(slots));
    }
}

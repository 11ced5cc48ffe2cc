// SPDX-License-Identifier: GPL-2.0
/* The numbered objects that commands create and destroy. */
#include "queue_pair.h"

/* Ethernet's send queues share the doorbells with queue pairs, so their numbers differ. */
static const struct {
    u32 first, end;
} numbers[KINDS] = {
    [EVENT_QUEUE] = {4, 256},
    [COMPLETION_QUEUE] = {16, 1 << LOG_MAX_OBJECTS},
    [KEY] = {16, 1 << LOG_MAX_OBJECTS},
    [QUEUE_PAIR] = {64, 1 << LOG_MAX_OBJECTS},
    [SHARED_RECEIVE_QUEUE] = {1, 1 << LOG_MAX_OBJECTS},
    [SEND_QUEUE] = {1 << LOG_MAX_OBJECTS, 2 << LOG_MAX_OBJECTS},
    [RECEIVE_QUEUE] = {1, 1 << LOG_MAX_OBJECTS},
};

void objects_reset(struct adapter* adapter) {
    for (int kind = 0; kind < KINDS; kind++) {
        g_clear_pointer(&adapter->objects[kind], g_hash_table_unref);
        adapter->objects[kind] = g_hash_table_new_full(NULL, NULL, NULL, kind == QUEUE_PAIR ? qp_free : g_free);
        adapter->last_number[kind] = numbers[kind].end;
    }
    adapter->last_uar = 0;
    /* The driver keeps both kinds of shared receive queue in one table. */
    adapter->last_plain_number = numbers[SHARED_RECEIVE_QUEUE].end;
}

void* object_find(struct adapter* adapter, enum object_kind kind, u32 number) {
    return g_hash_table_lookup(adapter->objects[kind], GUINT_TO_POINTER(number));
}

/* Numbers are reused as late as possible, so that a stale one is refused. */
enum command_status object_add(const struct command* command, enum object_kind kind, void* object) {
    struct adapter* adapter = command->adapter;
    u32* number = &adapter->last_number[kind];

    if (g_hash_table_size(adapter->objects[kind]) == numbers[kind].end - numbers[kind].first) {
        g_free(object);
        return COMMAND_LIMIT_EXCEEDED;
    }
    do {
        *number = *number + 1 < numbers[kind].end ? *number + 1 : numbers[kind].first;
    } while (object_find(adapter, kind, *number));
    g_hash_table_insert(adapter->objects[kind], GUINT_TO_POINTER(*number), object);
    SET(create_cq_out, command->out, cqn, *number);
    return COMMAND_OK;
}

/* Every command about an object, and every answer that makes one, has its number in this place. */
u32 object_number(const u8* command_or_answer) {
    return GET(destroy_cq_in, command_or_answer, cqn);
}

enum command_status object_destroy(const struct command* command, enum object_kind kind) {
    void* number = GUINT_TO_POINTER(object_number(command->in));

    return g_hash_table_remove(command->adapter->objects[kind], number) ? COMMAND_OK : COMMAND_BAD_RESOURCE;
}

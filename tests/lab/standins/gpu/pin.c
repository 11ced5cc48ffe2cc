// SPDX-License-Identifier: GPL-2.0
/* get_pages, put_pages and the free callback. */
#include <linux/mm.h>
#include <linux/poison.h>
#include <linux/sched.h>

#include "gpu.h"

static LIST_HEAD(pins);
static u8 gpu_uuid[16] = "lab stand-in GPU";

struct gpu_pin* gpu_pin_find(const struct nvidia_p2p_page_table* table) {
    struct gpu_pin* pin;

    list_for_each_entry (pin, &pins, link) {
        if (&pin->table == table) {
            return pin;
        }
    }
    return NULL;
}

/* The table really is freed, so a client that reads it later meets poison or KASAN. */
static void pin_destroy(struct gpu_pin* pin) {
    mutex_lock(&gpu.lists_lock);
    list_del(&pin->link);
    gpu_mappings_free(pin);
    mutex_unlock(&gpu.lists_lock);
    atomic_sub(pin->page_count, &gpu.live_pages);
    atomic_dec(&gpu.live_pins);
    gpu_buffer_put(pin->buffer);
    kvfree(pin->table.pages);
    kfree(pin);
}

static struct gpu_pin* pin_create(struct gpu_buffer* buffer, u64 address, u32 count) {
    struct gpu_pin* pin = kzalloc(sizeof(*pin), GFP_KERNEL);
    struct nvidia_p2p_page* pages;
    u32 i;

    if (!pin) {
        return NULL;
    }
    /* One block holds the pointers and, behind them, the pages. */
    pin->table.pages = kvcalloc(count, sizeof(pages) + sizeof(*pages), GFP_KERNEL);
    if (!pin->table.pages) {
        kfree(pin);
        return NULL;
    }
    pages = (void*)(pin->table.pages + count);
    pin->buffer = buffer;
    pin->address = address;
    pin->first_page = (address - buffer->address) / GPU_PAGE_BYTES;
    pin->page_count = count;
    pin->table.version = gpu.table_version;
    pin->table.page_size = gpu.page_size_code;
    pin->table.entries = count;
    pin->table.gpu_uuid = gpu_uuid;
    for (i = 0; i < count; i++) {
        pages[i].physical_address = buffer->pages[pin->first_page + i];
        pin->table.pages[i] = &pages[i];
    }
    INIT_LIST_HEAD(&pin->mappings);
    kref_get(&buffer->refs);
    mutex_lock(&gpu.lists_lock);
    list_add(&pin->link, &pins);
    mutex_unlock(&gpu.lists_lock);
    atomic_inc(&gpu.live_pins);
    atomic_add(count, &gpu.live_pages);
    atomic_add(count, &gpu.pinned_pages);
    return pin;
}

static int pin_locked(u64 address, u64 length, struct nvidia_p2p_page_table** table, void (*callback)(void*),
                      void* data) {
    struct gpu_buffer* buffer = gpu_buffer_find(address, length);
    u64 count = length / GPU_PAGE_BYTES;
    struct gpu_pin* pin;

    if (!buffer) {
        return -EINVAL;
    }
    if (!gpu.bar1_pages || (!callback && !gpu.can_pin_persistently)) {
        return -ENOTSUPP;
    }
    if (atomic_read(&gpu.live_pages) + count > gpu.bar1_pages) {
        return -ENOMEM;
    }
    pin = pin_create(buffer, address, count);
    if (!pin) {
        return -ENOMEM;
    }
    pin->callback = callback;
    pin->data = data;
    *table = &pin->table;
    return 0;
}

static int get_pages(u64 address, u64 length, struct nvidia_p2p_page_table** table, void (*callback)(void*),
                     void* data) {
    int error;

    /* A failed call may leave a dangling pointer behind; here it always does. */
    *table = LIST_POISON1;
    if (gpu_reentered(__func__) || lab_breach(!length || address + length < address, "empty or wrapping pin") ||
        lab_breach(!IS_ALIGNED(address | length, GPU_PAGE_BYTES), "pin not aligned to 64 KiB")) {
        return -EINVAL;
    }
    error = gpu_pass(GPU_GET_PAGES);
    if (error) {
        return error;
    }
    mutex_lock(&gpu.lock);
    error = pin_locked(address, length, table, callback, data);
    mutex_unlock(&gpu.lock);
    if (!error) {
        gpu_pass(GPU_GOT_PAGES);
    }
    return error;
}

static int put_pages(u64 address, struct nvidia_p2p_page_table* table, bool persistent_call) {
    struct gpu_pin* pin;
    int error;

    if (!table) {
        return 0;
    }
    if (gpu_reentered(__func__)) {
        return -EINVAL;
    }
    error = gpu_pass(GPU_PUT_PAGES);
    if (error == -ENOMEM) {
        return error;
    }
    mutex_lock(&gpu.lock);
    pin = gpu_pin_find(table);
    if (!pin) {
        /* A revocable table is only a key, and may be gone. */
        lab_breach(persistent_call, "put of a persistent table that is not pinned");
    } else if (lab_breach(pin->put_was_refused, "a refused persistent put was repeated") || error) {
        pin->put_was_refused = !pin->callback;
    } else if (pin->callback && pin->buffer->tgid != current->tgid) {
        /* Looked up in the wrong process: success, with the callback still armed. */
    } else if (!lab_breach(pin->address != address, "put with another address than the get") &&
               !lab_breach(GPU_HAS_PERSISTENT_PAIR && persistent_call == !!pin->callback, "put of the wrong kind")) {
        pin_destroy(pin);
    }
    mutex_unlock(&gpu.lock);
    return error;
}

void gpu_pins_revoke(struct gpu_buffer* buffer) {
    struct gpu_pin *pin, *next;

    list_for_each_entry_safe (pin, next, &pins, link) {
        if (pin->buffer != buffer || !pin->callback) {
            continue;
        }
        gpu_pass(GPU_CALLBACK);
        WRITE_ONCE(gpu.callback_task, current);
        pin->callback(pin->data);
        WRITE_ONCE(gpu.callback_task, NULL);
        gpu_pass(GPU_CALLED_BACK);
        pin_destroy(pin);
    }
}

int nvidia_p2p_get_pages(u64 token, u32 va_space, u64 address, u64 length, struct nvidia_p2p_page_table** table,
                         void (*callback)(void* data), void* data) {
    if (lab_breach(token || va_space, "token and va_space must be 0") ||
        lab_breach(callback && !data, "the callback's data must not be NULL") ||
        lab_breach(!callback && !GPU_HAS_NULL_CALLBACK, "this driver needs a free callback")) {
        return -EINVAL;
    }
    return get_pages(address, length, table, callback, data);
}
GPU_EXPORT(nvidia_p2p_get_pages);

int nvidia_p2p_put_pages(u64 token, u32 va_space, u64 address, struct nvidia_p2p_page_table* table) {
    lab_breach(token || va_space, "token and va_space must be 0");
    return put_pages(address, table, false);
}
GPU_EXPORT(nvidia_p2p_put_pages);

int nvidia_p2p_free_page_table(struct nvidia_p2p_page_table* table) {
    return 0;
}
GPU_EXPORT(nvidia_p2p_free_page_table);

#if GPU_HAS_NULL_CALLBACK
int nvidia_p2p_cap_persistent_pages = 1;
GPU_EXPORT(nvidia_p2p_cap_persistent_pages);
#endif

#if GPU_HAS_PERSISTENT_PAIR
int nvidia_p2p_get_pages_persistent(u64 address, u64 length, struct nvidia_p2p_page_table** table, u32 flags) {
    return lab_breach(flags, "flags must be 0") ? -EINVAL : get_pages(address, length, table, NULL, NULL);
}
GPU_EXPORT(nvidia_p2p_get_pages_persistent);

int nvidia_p2p_put_pages_persistent(u64 address, struct nvidia_p2p_page_table* table, u32 flags) {
    return lab_breach(flags, "flags must be 0") ? -EINVAL : put_pages(address, table, true);
}
GPU_EXPORT(nvidia_p2p_put_pages_persistent);
#endif

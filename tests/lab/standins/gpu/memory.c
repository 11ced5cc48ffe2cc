// SPDX-License-Identifier: GPL-2.0
/* Allocations, found as the real driver finds them: by calling process and address. */
#include <linux/mm.h>
#include <linux/sched.h>
#include <linux/uaccess.h>

#include "gpu.h"

#define GPU_LARGEST_BUFFER (16ULL << 30)

static LIST_HEAD(buffers);

static void buffer_destroy(struct kref* refs) {
    struct gpu_buffer* buffer = container_of(refs, struct gpu_buffer, refs);
    u64 i;

    for (i = 0; i < buffer->length / GPU_PAGE_BYTES && buffer->pages[i]; i++) {
        gpu_page_put(buffer->pages[i]);
    }
    kvfree(buffer);
    atomic_dec(&gpu.live_buffers);
}

void gpu_buffer_put(struct gpu_buffer* buffer) {
    kref_put(&buffer->refs, buffer_destroy);
}

struct gpu_buffer* gpu_buffer_find(u64 address, u64 length) {
    struct gpu_buffer* buffer;

    list_for_each_entry (buffer, &buffers, link) {
        u64 offset = address - buffer->address;

        if (buffer->tgid == current->tgid && offset < buffer->length && length <= buffer->length - offset) {
            return buffer;
        }
    }
    return NULL;
}

int gpu_buffer_alloc(struct file* file, const struct gpu_request* request) {
    u64 count = request->length / GPU_PAGE_BYTES;
    struct gpu_buffer* buffer;
    u64 i;

    if (!count || !IS_ALIGNED(request->address | request->length, GPU_PAGE_BYTES)) {
        return -EINVAL;
    }
    if (request->length > GPU_LARGEST_BUFFER) {
        return -ENOMEM;
    }
    buffer = kvzalloc(struct_size(buffer, pages, count), GFP_KERNEL);
    if (!buffer) {
        return -ENOMEM;
    }
    kref_init(&buffer->refs);
    atomic_inc(&gpu.live_buffers);
    buffer->file = file;
    buffer->tgid = current->tgid;
    buffer->address = request->address;
    buffer->length = request->length;
    buffer->layout = READ_ONCE(gpu.layout);
    for (i = 0; i < count; i++) {
        buffer->pages[i] = gpu_page_alloc();
        if (!buffer->pages[i]) {
            gpu_buffer_put(buffer);
            return -ENOMEM;
        }
    }
    mutex_lock(&gpu.lock);
    list_add(&buffer->link, &buffers);
    mutex_unlock(&gpu.lock);
    return 0;
}

/* Persistent pins keep their reference, so the memory outlives the free. */
static void buffer_retire(struct gpu_buffer* buffer) {
    list_del(&buffer->link);
    gpu_pins_revoke(buffer);
    gpu_buffer_put(buffer);
}

int gpu_buffer_free(const struct gpu_request* request) {
    struct gpu_buffer* buffer;

    mutex_lock(&gpu.lock);
    buffer = gpu_buffer_find(request->address, 1);
    if (buffer) {
        buffer_retire(buffer);
    }
    mutex_unlock(&gpu.lock);
    return buffer ? 0 : -EINVAL;
}

void gpu_buffers_free_all(struct file* file) {
    struct gpu_buffer *buffer, *next;

    mutex_lock(&gpu.lock);
    list_for_each_entry_safe (buffer, next, &buffers, link) {
        if (buffer->file == file) {
            buffer_retire(buffer);
        }
    }
    mutex_unlock(&gpu.lock);
}

int gpu_buffer_copy(const struct gpu_request* request, bool to_gpu) {
    int error = gpu_pass(GPU_COPY);
    struct gpu_buffer* buffer;
    u64 done = 0;

    mutex_lock(&gpu.lock);
    buffer = gpu_buffer_find(request->address, request->length);
    if (buffer) {
        kref_get(&buffer->refs);
    }
    mutex_unlock(&gpu.lock);
    if (!buffer) {
        return -EINVAL;
    }
    while (!error && done < request->length) {
        u64 offset = request->address - buffer->address + done;
        u64 within = offset % GPU_PAGE_BYTES;
        u64 step = min_t(u64, request->length - done, GPU_PAGE_BYTES - within);
        void* memory = gpu_page_memory(buffer->pages[offset / GPU_PAGE_BYTES]) + within;
        void __user* host = u64_to_user_ptr(request->host + done);

        if (to_gpu ? copy_from_user(memory, host, step) : copy_to_user(host, memory, step)) {
            error = -EFAULT;
        }
        done += step;
    }
    gpu_buffer_put(buffer);
    return error;
}

// SPDX-License-Identifier: GPL-2.0
/* The device node for libcuda, and the switches and counters for tests. */
#include <linux/miscdevice.h>
#include <linux/uaccess.h>

#include "gpu.h"

#define GB10 0x2e12

struct gpu_state gpu = {
    .lock = __MUTEX_INITIALIZER(gpu.lock),
    .lists_lock = __MUTEX_INITIALIZER(gpu.lists_lock),
    .points =
        {
            [GPU_GET_PAGES] = {.name = "get_pages"},
            [GPU_GOT_PAGES] = {.name = "got_pages"},
            [GPU_PUT_PAGES] = {.name = "put_pages"},
            [GPU_DMA_MAP] = {.name = "dma_map"},
            [GPU_DMA_MAPPED] = {.name = "dma_mapped"},
            [GPU_DMA_UNMAP] = {.name = "dma_unmap"},
            [GPU_CALLBACK] = {.name = "callback"},
            [GPU_CALLED_BACK] = {.name = "called_back"},
            [GPU_COPY] = {.name = "copy"},
        },
    .layout = GPU_MIXED,
    .bar1_pages = 1 << 21,
    .table_version = GPU_BRANCH >= 580 ? 0x00020000 : 0x00010002,
    .mapping_version = 0x00020003,
    .page_size_code = 1,
    .can_pin_persistently = true,
};

static struct pci_dev* function;
static struct dentry* controls;

static long gpu_ioctl(struct file* file, unsigned int command, unsigned long argument) {
    struct gpu_request request;

    if (command == GPU_IS_GB10) {
        return function->device == GB10;
    }
    if (command == GPU_BUS_AND_SLOT) {
        return pci_dev_id(function);
    }
    if (copy_from_user(&request, (void __user*)argument, sizeof(request))) {
        return -EFAULT;
    }
    switch (command) {
    case GPU_ALLOC:
        return gpu_buffer_alloc(file, &request);
    case GPU_FREE:
        return gpu_buffer_free(&request);
    case GPU_COPY_IN:
    case GPU_COPY_OUT:
        return gpu_buffer_copy(&request, command == GPU_COPY_IN);
    case GPU_EXPORT_RANGE:
        return gpu_range_export(&request);
    default:
        return -ENOTTY;
    }
}

static int gpu_close(struct inode* inode, struct file* file) {
    gpu_buffers_free_all(file);
    return 0;
}

static const struct file_operations gpu_operations = {
    .owner = THIS_MODULE,
    .unlocked_ioctl = gpu_ioctl,
    .release = gpu_close,
};

static struct miscdevice gpu_device = {
    .minor = MISC_DYNAMIC_MINOR,
    .name = GPU_DEVICE,
    .fops = &gpu_operations,
    .mode = 0666,
};

static int __init gpu_init(void) {
    int error;

    /* The function cannot go away, so the reference is not kept. */
    function = pci_get_device(PCI_VENDOR_ID_NVIDIA, PCI_ANY_ID, NULL);
    pci_dev_put(function);
    error = function ? gpu_pages_start(function) : -ENODEV;
    if (error) {
        return error;
    }
    error = misc_register(&gpu_device);
    if (error) {
        gpu_pages_stop();
        return error;
    }
    /* A GB10 exports the API and refuses every pin. */
    if (function->device == GB10) {
        gpu.bar1_pages = 0;
    }
    controls = debugfs_create_dir("gpu", NULL);
    lab_points_publish(controls, gpu.points, GPU_POINTS);
    debugfs_create_u32("layout", 0644, controls, &gpu.layout);
    debugfs_create_u32("bar1_pages", 0644, controls, &gpu.bar1_pages);
    debugfs_create_u32("table_version", 0644, controls, &gpu.table_version);
    debugfs_create_u32("mapping_version", 0644, controls, &gpu.mapping_version);
    debugfs_create_u32("page_size_code", 0644, controls, &gpu.page_size_code);
    debugfs_create_bool("can_pin_persistently", 0644, controls, &gpu.can_pin_persistently);
    debugfs_create_atomic_t("live_buffers", 0444, controls, &gpu.live_buffers);
    debugfs_create_atomic_t("live_pins", 0444, controls, &gpu.live_pins);
    debugfs_create_atomic_t("live_mappings", 0444, controls, &gpu.live_mappings);
    debugfs_create_atomic_t("pinned_pages", 0444, controls, &gpu.pinned_pages);
    debugfs_create_atomic_t("dma_buf_maps", 0444, controls, &gpu.dma_buf_maps);
    debugfs_create_atomic_t("racy_unmaps", 0444, controls, &gpu.racy_unmaps);
    debugfs_create_atomic_t("exempt_map_after_free", 0444, controls, &gpu.exempt_map_after_free);
    return 0;
}

static void __exit gpu_exit(void) {
    lab_breach(atomic_read(&gpu.live_pins), "the GPU driver is unloaded with pages still pinned");
    debugfs_remove_recursive(controls);
    misc_deregister(&gpu_device);
    gpu_pages_stop();
}

module_init(gpu_init);
module_exit(gpu_exit);
MODULE_DESCRIPTION("Test stand-in for the NVIDIA GPU driver");
MODULE_VERSION(GPU_VERSION);
MODULE_LICENSE("GPL");

// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Exports our declarations of the GPU driver's functions, so that the kernel's build gives them
 * CRCs. It is never installed or loaded.
 *
 * The CRC of a function that takes a struct pci_dev covers every struct which that one reaches
 * and which is defined here. So these are the headers that the driver includes. With other
 * headers the CRCs differ, and the driver is refused.
 */
#include <linux/acpi.h>
#include <linux/clk.h>
#include <linux/clk-provider.h>
#include <linux/console.h>
#include <linux/cpu.h>
#include <linux/cpufreq.h>
#include <linux/dma-buf.h>
#include <linux/dma-mapping.h>
#include <linux/efi.h>
#include <linux/fb.h>
#include <linux/fdtable.h>
#include <linux/file.h>
#include <linux/gpio.h>
#include <linux/highmem.h>
#include <linux/i2c.h>
#include <linux/interrupt.h>
#include <linux/memory.h>
#include <linux/memremap.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/of_device.h>
#include <linux/of_platform.h>
#include <linux/pagemap.h>
#include <linux/pci.h>
#include <linux/platform_device.h>
#include <linux/pm_runtime.h>
#include <linux/poll.h>
#include <linux/reset.h>
#include <linux/sched/signal.h>
#include <linux/utsname.h>
#include <linux/vgaarb.h>
#include <linux/vmalloc.h>
#if __has_include("linux/dma-map-ops.h")
#include <linux/dma-map-ops.h>
#endif
#if __has_include("linux/interconnect.h")
#include <linux/interconnect.h>
#endif
#if __has_include("linux/of_gpio.h")
#include <linux/of_gpio.h>
#endif

#include "../abi/nv_p2p.h"

int nvidia_p2p_get_pages(uint64_t token, uint32_t va_space, uint64_t address, uint64_t length,
			 struct nvidia_p2p_page_table **table, void (*free_callback)(void *data),
			 void *data)
{
	return -ENODEV;
}
EXPORT_SYMBOL(nvidia_p2p_get_pages);

int nvidia_p2p_put_pages(uint64_t token, uint32_t va_space, uint64_t address,
			 struct nvidia_p2p_page_table *table)
{
	return -ENODEV;
}
EXPORT_SYMBOL(nvidia_p2p_put_pages);

int nvidia_p2p_get_pages_persistent(uint64_t address, uint64_t length,
				    struct nvidia_p2p_page_table **table, uint32_t flags)
{
	return -ENODEV;
}
EXPORT_SYMBOL(nvidia_p2p_get_pages_persistent);

int nvidia_p2p_put_pages_persistent(uint64_t address, struct nvidia_p2p_page_table *table,
				    uint32_t flags)
{
	return -ENODEV;
}
EXPORT_SYMBOL(nvidia_p2p_put_pages_persistent);

int nvidia_p2p_dma_map_pages(struct pci_dev *peer, struct nvidia_p2p_page_table *table,
			     struct nvidia_p2p_dma_mapping **mapping)
{
	return -ENODEV;
}
EXPORT_SYMBOL(nvidia_p2p_dma_map_pages);

int nvidia_p2p_dma_unmap_pages(struct pci_dev *peer, struct nvidia_p2p_page_table *table,
			       struct nvidia_p2p_dma_mapping *mapping)
{
	return -ENODEV;
}
EXPORT_SYMBOL(nvidia_p2p_dma_unmap_pages);

MODULE_DESCRIPTION("The CRCs of peermem's declarations of the GPU driver");
MODULE_LICENSE("Dual MIT/GPL");

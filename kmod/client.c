// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/err.h>
#include <linux/printk.h>
#include <linux/string.h>

#include "abi/peer_mem.h"
#include "client.h"
#include "persistent.h"
#include "revocable.h"
#include "stats.h"

/* Whether a client invalidates is fixed when it registers, so each kind of pin has its own. */
struct client {
	struct peer_memory_client_ex abi;
	void *handle;
};

static struct client persistent_client, revocable_client;
static invalidate_peer_memory invalidate;
/* The provider calls a client before it has returned that client's handle. */
static bool ready;

static int probe(const struct peermem_pinning *pinning, u64 address)
{
	struct peermem_region *region;
	struct peermem_range page;
	int err;

	peermem_range_init(&page, address, 1, PAGE_SIZE);
	region = peermem_region_create(pinning, &page);
	if (IS_ERR(region))
		return PTR_ERR(region);

	err = pinning->pin(region);
	/* If the driver pinned it, it is ours; get_pages() reports what else is wrong. */
	if (region->pages)
		err = 0;
	peermem_region_close(region);
	return err;
}

/*
 * This runs under the provider's global lock, for every address that the host could not pin, and
 * its error is lost. So it tries one page only, declines in silence, and claims the range on
 * ENOMEM too, which get_pages() can then report. Out of memory, the context is NULL.
 */
static int acquire(const struct peermem_pinning *pinning, u64 address, u64 size, void **context)
{
	struct peermem_region *region;
	struct peermem_range range;
	int err;

	BUILD_BUG_ON(PAGE_SIZE > PEERMEM_GPU_PAGE);

	/* Pairs with the release in peermem_clients_register(). */
	if (!smp_load_acquire(&ready) || !peermem_range_init(&range, address, size, PAGE_SIZE))
		return 0;

	err = probe(pinning, address);
	if (err && err != -ENOMEM)
		return 0;

	region = peermem_region_create(pinning, &range);
	if (region == ERR_PTR(-ENODEV))
		return 0;

	*context = IS_ERR(region) ? NULL : region;
	return 1;
}

static int acquire_persistent(unsigned long addr, size_t size, void *private_data, char *peer_name,
			      void **context)
{
	return acquire(&peermem_persistent, addr, size, context);
}

static int acquire_revocable(unsigned long addr, size_t size, void *private_data, char *peer_name,
			     void **context)
{
	return acquire(&peermem_revocable, addr, size, context);
}

static int counted(int err)
{
	if (err)
		peermem_stats_failed();
	return err;
}

static int get_pages(unsigned long addr, size_t size, int write, int force, struct sg_table *table,
		     void *context, u64 core_context)
{
	struct peermem_region *region = context;

	if (!region)
		return counted(-ENOMEM);

	region->core_context = core_context;
	return counted(region->pinning->pin(region));
}

static int dma_map(struct sg_table *table, void *context, struct device *device, int dmasync,
		   int *nmap)
{
	struct peermem_region *region = context;
	int err;

	/* The GPU driver would use any device as a PCI one. */
	if (!device || !dev_is_pci(device))
		return counted(-EOPNOTSUPP);

	region->adapter = to_pci_dev(device);
	err = region->pinning->map(region);
	if (err)
		return counted(err);

	*table = region->table;
	*nmap = region->table.nents;
	return 0;
}

/*
 * Teardown waits for release(), which follows these two on every path. They may run under a lock
 * that the GPU driver's free callback needs, and calling the driver there can deadlock.
 */
static int dma_unmap(struct sg_table *table, void *context, struct device *device)
{
	return 0;
}

static void put_pages(struct sg_table *table, void *context)
{
}

static void release(void *context)
{
	if (context)
		peermem_region_close(context);
}

static unsigned long get_page_size(void *context)
{
	return PAGE_SIZE;
}

void peermem_client_invalidate(u64 core_context)
{
	invalidate(revocable_client.handle, core_context);
}

static int client_register(struct client *client, const char *name, bool extended)
{
	struct peer_memory_client *ops = &client->abi.client;
	bool revocable = client == &revocable_client;

	/* The version's last byte is the marker of an extended client. */
	BUILD_BUG_ON(sizeof(PEERMEM_VERSION) > IB_PEER_MEMORY_VER_MAX - 1);

	strscpy(ops->name, name, sizeof(ops->name));
	memcpy(ops->version, PEERMEM_VERSION, sizeof(PEERMEM_VERSION));
	ops->acquire = revocable ? acquire_revocable : acquire_persistent;
	ops->get_pages = get_pages;
	ops->dma_map = dma_map;
	ops->dma_unmap = dma_unmap;
	ops->put_pages = put_pages;
	ops->get_page_size = get_page_size;
	ops->release = release;
	if (revocable && extended) {
		ops->version[IB_PEER_MEMORY_VER_MAX - 1] = 1;
		client->abi.ex_size = sizeof(client->abi);
		client->abi.flags = PEER_MEM_INVALIDATE_UNMAPS;
	}

	client->handle = ib_register_peer_memory_client(ops, revocable ? &invalidate : NULL);
	if (!client->handle) {
		pr_err("the RDMA stack refused the client %s; is nv_peer_mem loaded?\n", name);
		return -EBUSY;
	}
	return 0;
}

/* The first client to claim a range wins, and libraries look for the name nv_mem. */
int peermem_clients_register(bool prefer_persistent, bool extended)
{
	bool can_persist = peermem_gpu_can_pin_persistently();
	int err;

	if (prefer_persistent && can_persist) {
		/* The second one serves GPUs that refuse persistent pins, as under vGPU. */
		err = client_register(&persistent_client, "nv_mem", extended);
		if (!err)
			err = client_register(&revocable_client, "nv_mem_revocable", extended);
	} else {
		/* The second one serves queues and doorbells, which cannot be invalidated. */
		err = client_register(&revocable_client, "nv_mem", extended);
		if (!err && can_persist)
			err = client_register(&persistent_client, "nv_mem_nc", extended);
	}
	if (err) {
		peermem_clients_unregister();
		return err;
	}

	/* Publishes the handles to acquire(). */
	smp_store_release(&ready, true);
	pr_info("%s registered, with %s pins\n", PEERMEM_VERSION,
		prefer_persistent && can_persist ? "persistent" : "revocable");
	return 0;
}

void peermem_clients_unregister(void)
{
	if (revocable_client.handle)
		ib_unregister_peer_memory_client(revocable_client.handle);
	if (persistent_client.handle)
		ib_unregister_peer_memory_client(persistent_client.handle);
}

// SPDX-License-Identifier: GPL-2.0
/* The list of clients, and the switches and counters for tests. */
#include <linux/seq_file.h>
#include <linux/uaccess.h>

#include "provider.h"

static const struct personality personalities[] = {
    {"ofed-5.5", .extended = true, .page_size = PAGE_SIZE_AFTER_MAP},
    {"ubuntu-old", .page_size = PAGE_SIZE_AFTER_MAP},
    {"ofed-5.4", .extended = true, .page_size = PAGE_SIZE_BEFORE_MAP},
    {"ofed-5.2", .page_size = PAGE_SIZE_BEFORE_MAP},
    {"ofed-5.1", .page_size = PAGE_SIZE_NEVER_ASKED},
    {"ofed-4.9", .nine_callbacks = true, .page_size = PAGE_SIZE_BEFORE_MAP},
};

struct provider_state provider = {
    .personality = personalities,
    .points =
        {
            [PROVIDER_ACQUIRED] = {.name = "acquired"},
            [PROVIDER_PINNED] = {.name = "pinned"},
            [PROVIDER_MAPPED] = {.name = "mapped"},
            [PROVIDER_INVALIDATE] = {.name = "invalidate"},
            [PROVIDER_LOOKED_UP] = {.name = "looked_up"},
            [PROVIDER_UNMAP] = {.name = "unmap"},
            [PROVIDER_RELEASE] = {.name = "release"},
        },
};

module_param_named(blocked, provider.blocked, bool, 0644);
module_param_named(corrupt, provider.corrupt, bool, 0644);

static DEFINE_MUTEX(peer_memory_mutex);
static LIST_HEAD(clients);
static struct dentry* controls;
static atomic_t refuse_registration;

void* ib_register_peer_memory_client(const struct peer_memory_client* ops, invalidate_peer_memory* invalidate) {
    struct peer_client* client;

    if (lab_breach(!ops->acquire || !ops->get_pages || !ops->dma_map || !ops->dma_unmap || !ops->put_pages ||
                       !ops->get_page_size,
                   "a required callback is missing") ||
        lab_breach(strnlen(ops->name, sizeof(ops->name)) == sizeof(ops->name) || strchr(ops->name, '%'), "bad name") ||
        lab_breach(strnlen(ops->version, sizeof(ops->version)) == sizeof(ops->version), "unterminated version")) {
        return NULL;
    }
    /* Counts down, so that a test can refuse the first client or the second. */
    if (atomic_dec_if_positive(&refuse_registration) == 0) {
        return NULL;
    }
    client = kzalloc(sizeof(*client), GFP_KERNEL);
    if (!client) {
        return NULL;
    }
    client->ops = ops;
    client->invalidates = invalidate != NULL;
    refcount_set(&client->users, 1);
    init_completion(&client->unused);
    xa_init_flags(&client->umems, XA_FLAGS_ALLOC);
    if (invalidate) {
        *invalidate = umem_invalidate;
    }
    mutex_lock(&peer_memory_mutex);
    list_add_tail(&client->link, &clients);
    mutex_unlock(&peer_memory_mutex);
    return client;
}
EXPORT_SYMBOL(ib_register_peer_memory_client);

void ib_unregister_peer_memory_client(void* handle) {
    struct peer_client* client = handle;

    mutex_lock(&peer_memory_mutex);
    list_del(&client->link);
    mutex_unlock(&peer_memory_mutex);
    if (!refcount_dec_and_test(&client->users)) {
        wait_for_completion(&client->unused);
    }
    lab_breach(atomic_read(&client->invalidations), "unregistered while an invalidation uses the handle");
    xa_destroy(&client->umems);
    kfree(client);
}
EXPORT_SYMBOL(ib_unregister_peer_memory_client);

struct peer_client* client_claim(unsigned long address, size_t size, void** context) {
    struct peer_client *client, *claimant = NULL;

    mutex_lock(&peer_memory_mutex);
    list_for_each_entry (client, &clients, link) {
        if (provider.personality->nine_callbacks && client->ops->word_at_136) {
            continue;
        }
        if (client->ops->acquire(address, size, NULL, NULL, context) > 0) {
            refcount_inc(&client->users);
            claimant = client;
            break;
        }
    }
    mutex_unlock(&peer_memory_mutex);
    return claimant;
}

void client_release(struct peer_client* client, void* context) {
    provider_pass(PROVIDER_RELEASE);
    if (client->ops->release) {
        client->ops->release(context);
    }
    if (refcount_dec_and_test(&client->users)) {
        complete(&client->unused);
    }
}

static int personality_set(const char* text, const struct kernel_param* parameter) {
    size_t i;

    if (atomic_read(&provider.live_umems)) {
        return -EBUSY;
    }
    for (i = 0; i < ARRAY_SIZE(personalities); i++) {
        if (sysfs_streq(text, personalities[i].name)) {
            provider.personality = &personalities[i];
            return 0;
        }
    }
    return -EINVAL;
}
module_param_call(personality, personality_set, NULL, NULL, 0200);

static int clients_show(struct seq_file* file, void* unused) {
    struct peer_client* client;

    mutex_lock(&peer_memory_mutex);
    list_for_each_entry (client, &clients, link) {
        seq_printf(file, "%s %s %s\n", client->ops->name, client->invalidates ? "revocable" : "persistent",
                   client->ops->word_at_136 ? "extended" : "plain");
    }
    mutex_unlock(&peer_memory_mutex);
    return 0;
}
DEFINE_SHOW_ATTRIBUTE(clients);

/* Offers the clients a raw {address, size}, even one that the RDMA core would have refused. */
static ssize_t offer_write(struct file* file, const char __user* data, size_t length, loff_t* position) {
    struct peer_umem* umem;
    u64 range[2];

    if (length != sizeof(range) || copy_from_user(range, data, sizeof(range))) {
        return -EBADMSG;
    }
    umem = ib_umem_get_peer(NULL, range[0], range[1], true);
    if (IS_ERR_OR_NULL(umem)) {
        return umem ? PTR_ERR(umem) : -EFAULT;
    }
    peer_umem_release(umem);
    return length;
}

static const struct file_operations offer_fops = {.owner = THIS_MODULE, .write = offer_write};

static int __init provider_init(void) {
    int error = bus_start();

    if (error) {
        return error;
    }
    controls = debugfs_create_dir("provider", NULL);
    lab_points_publish(controls, provider.points, PROVIDER_POINTS);
    debugfs_create_file("clients", 0444, controls, NULL, &clients_fops);
    debugfs_create_file("offer", 0200, controls, NULL, &offer_fops);
    debugfs_create_bool("not_pci", 0644, controls, &provider.not_pci);
    debugfs_create_atomic_t("refuse_registration", 0644, controls, &refuse_registration);
    debugfs_create_atomic_t("live_umems", 0444, controls, &provider.live_umems);
    debugfs_create_atomic_t("entries", 0444, controls, &provider.entries);
    debugfs_create_atomic_t("mergeable_entries", 0444, controls, &provider.mergeable_entries);
    return 0;
}

static void __exit provider_exit(void) {
    debugfs_remove_recursive(controls);
    bus_stop();
}

module_init(provider_init);
module_exit(provider_exit);
MODULE_DESCRIPTION("Test stand-in for the RDMA peer-memory core");
MODULE_LICENSE("GPL");

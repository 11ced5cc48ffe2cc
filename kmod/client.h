/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the RDMA stack sees of us. */
#ifndef PEERMEM_CLIENT_H
#define PEERMEM_CLIENT_H

#include <linux/types.h>

int peermem_clients_register(bool prefer_persistent, bool extended);
void peermem_clients_unregister(void);

/* Stops the adapter's use of a revocable region. Sleeps, and may call back into the client. */
void peermem_client_invalidate(u64 core_context);

#endif

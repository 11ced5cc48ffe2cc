/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef PEERMEM_STATS_H
#define PEERMEM_STATS_H

#include <linux/types.h>

void peermem_stats_region_added(u64 bytes);
void peermem_stats_region_removed(u64 bytes);
void peermem_stats_failed(void);
void peermem_stats_revoked(void);

#endif

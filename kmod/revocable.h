/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef PEERMEM_REVOCABLE_H
#define PEERMEM_REVOCABLE_H

#include "region.h"

extern const struct peermem_pinning peermem_revocable;

void peermem_revocable_drain(void);

#endif

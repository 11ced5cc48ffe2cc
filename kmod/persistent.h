/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef PEERMEM_PERSISTENT_H
#define PEERMEM_PERSISTENT_H

#include "region.h"

extern const struct peermem_pinning peermem_persistent;

#endif

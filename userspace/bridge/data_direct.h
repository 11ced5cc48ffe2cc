#pragma once

#include <infiniband/verbs.h>

/* Returns NULL unless the adapter has a Data Direct function and both drivers support it for this range. */
struct ibv_mr* register_through_data_direct(struct ibv_pd* pd, uintptr_t address, size_t length, uint64_t iova,
                                            int access);

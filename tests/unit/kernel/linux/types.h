/* What kmod/range.c needs in order to compile outside the kernel. */
#include_next <linux/types.h>
#include <stdbool.h>
#include <stdint.h>

#define u32 uint32_t
#define u64 uint64_t

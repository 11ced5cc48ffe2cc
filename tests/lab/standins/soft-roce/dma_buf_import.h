/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LAB_DMA_BUF_IMPORT_H
#define LAB_DMA_BUF_IMPORT_H

#include <linux/types.h>

struct dma_buf_import {
    struct dma_buf_attachment* attachment;
    struct sg_table* table;
    /* The pages that an adapter would reach, from the one that holds the first byte. */
    unsigned long count;
    struct page* pages[];
};

struct dma_buf_import* import_get(int descriptor, u64 offset, u64 length, bool with_a_wrong_page);
void import_release(struct dma_buf_import* import);

#endif

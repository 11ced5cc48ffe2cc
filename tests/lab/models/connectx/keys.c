// SPDX-License-Identifier: GPL-2.0
/* Memory keys: their checks, their translation tables, and the work request (UMR) that rewrites one. */
#include "adapter.h"

enum access_mode { PHYSICAL = 0, PAGE_TABLE = 1, TABLE_OF_KEYS = 3, CROSSING = 6 };
enum { PAGE_FLAGS = 7 };
static const u32 INLINE_SEGMENT = 1U << 31;

struct key {
    u8 context[BYTES_OF(mkc)];
    bool is_data_direct;
    u64 table_words;
    u64 table[];
};

#define KEY_FIELD(key, field) GET(mkc, (key)->context, field)

static enum access_mode mode_of(const u8* context) {
    return GET(mkc, context, access_mode_4_2) << 2 | GET(mkc, context, access_mode_1_0);
}

static bool permits(const struct key* key, u32 number, struct access access, u64 address, u64 length) {
    u64 offset = address - KEY_FIELD(key, start_addr);
    const bool rights[][2] = {
        [LOCAL] = {[FROM_MEMORY] = true, [TO_MEMORY] = KEY_FIELD(key, lw)},
        [REMOTE] = {[FROM_MEMORY] = KEY_FIELD(key, rr), [TO_MEMORY] = KEY_FIELD(key, rw)},
        [ATOMIC] = {[FROM_MEMORY] = KEY_FIELD(key, a), [TO_MEMORY] = KEY_FIELD(key, a)},
    };

    return !KEY_FIELD(key, free) && KEY_FIELD(key, mkey_7_0) == (number & 0xff) &&
           (access.domain == ANY_DOMAIN || access.domain == (int)KEY_FIELD(key, pd)) &&
           rights[access.kind][access.direction] &&
           (KEY_FIELD(key, length64) || (offset <= KEY_FIELD(key, len) && length <= KEY_FIELD(key, len) - offset));
}

static enum access_result move(struct adapter* adapter, const struct key* key, enum direction direction, u64 address,
                               u8* bytes, u64 length) {
    PCIDevice* requester = key->is_data_direct ? adapter->data_direct : &adapter->pci;

    return move_payload(adapter, requester, address, bytes, length, direction) ? ACCESS_DONE : ACCESS_DMA_FAILED;
}

static enum access_result through_table(struct adapter* adapter, const struct key* key, enum direction direction,
                                        u64 address, u8* bytes, u64 length) {
    /* An entry in a table of keys is a key and an address. */
    u64 entry_words = mode_of(key->context) == TABLE_OF_KEYS ? 2 : 1;
    u64 page_bytes = 1ULL << KEY_FIELD(key, log_page_size);
    u64 offset = address - ROUND_DOWN(KEY_FIELD(key, start_addr), page_bytes);
    enum access_result result = ACCESS_DONE;

    for (u64 done = 0, step; result == ACCESS_DONE && done < length; done += step) {
        u64 word = (offset + done) / page_bytes * entry_words;
        u64 within = (offset + done) % page_bytes;

        step = MIN(length - done, page_bytes - within);
        if (word >= key->table_words) {
            result = ACCESS_DENIED;
        } else if (entry_words == 1) {
            result = move(adapter, key, direction, (key->table[word] & ~(u64)PAGE_FLAGS) + within, bytes + done, step);
        } else {
            result = key_access(adapter, key->table[word], (struct access){ANY_DOMAIN, LOCAL, direction},
                                key->table[word + 1] + within, bytes + done, step);
        }
    }
    return result;
}

enum access_result key_access(struct adapter* adapter, u32 number, struct access access, u64 address, u8* bytes,
                              u64 length) {
    const struct key* key = object_find(adapter, KEY, number >> 8);

    if (!length) {
        return ACCESS_DONE;
    }
    if (!key || !permits(key, number, access, address, length)) {
        return ACCESS_DENIED;
    }
    switch (mode_of(key->context)) {
    case PHYSICAL:
        return move(adapter, key, access.direction, address, bytes, length);
    case PAGE_TABLE:
    case TABLE_OF_KEYS:
        return through_table(adapter, key, access.direction, address, bytes, length);
    case CROSSING:
        /* Such a key names the one that it leads to in this field. */
        return key_access(adapter, KEY_FIELD(key, translations_octword_size),
                          (struct access){ANY_DOMAIN, LOCAL, access.direction}, address, bytes, length);
    default:
        return ACCESS_DENIED;
    }
}

/* A data segment is a length, a key and an address, or a length and the bytes themselves. */
static bool is_inline(const u8* segment) {
    return ldl_be_p(segment) & INLINE_SEGMENT;
}

static u32 length_of(const u8* segment) {
    return ldl_be_p(segment) & (is_inline(segment) ? 0x3ff : ~0U);
}

static const u8* next_segment(const u8* segment) {
    return segment + (is_inline(segment) ? ROUND_UP(sizeof(u32) + length_of(segment), SEGMENT_BYTES) : SEGMENT_BYTES);
}

static bool access_segment(struct adapter* adapter, int domain, enum direction direction, const u8* segment, u8* bytes,
                           u64 length) {
    struct access access = {domain, LOCAL, direction};

    return key_access(adapter, ldl_be_p(segment + 4), access, ldq_be_p(segment + 8), bytes, length) == ACCESS_DONE;
}

u64 segments_length(const u8* segment, const u8* end) {
    u64 length = 0;

    for (; segment < end; segment = next_segment(segment)) {
        length += length_of(segment);
    }
    return length;
}

enum syndrome segments_gather(struct adapter* adapter, int domain, const u8* segment, const u8* end, u8* to) {
    for (; segment < end; to += length_of(segment), segment = next_segment(segment)) {
        if (next_segment(segment) > end) {
            return LOCAL_LENGTH_ERROR;
        }
        if (is_inline(segment)) {
            memcpy(to, segment + sizeof(u32), length_of(segment));
        } else if (!access_segment(adapter, domain, FROM_MEMORY, segment, to, length_of(segment))) {
            return LOCAL_PROTECTION_ERROR;
        }
    }
    return SUCCESS;
}

enum syndrome segments_scatter(struct adapter* adapter, int domain, const u8* segment, const u8* end, u8* from,
                               u64 length) {
    for (; length && segment < end && ldl_be_p(segment + 4) != END_OF_LIST_KEY; segment += SEGMENT_BYTES) {
        u64 step = MIN(length, (u32)ldl_be_p(segment));

        if (!access_segment(adapter, domain, TO_MEMORY, segment, from, step)) {
            return LOCAL_PROTECTION_ERROR;
        }
        from += step;
        length -= step;
    }
    return length ? LOCAL_LENGTH_ERROR : SUCCESS;
}

struct QEMU_PACKED umr {
    u8 flags;
    u8 reserved0[3];
    u16 octwords;
    u16 first_octword_low;
    u64 field_mask;
    u32 first_octword_high;
    u8 reserved1[28];
    u8 context[BYTES_OF(mkc)];
    u8 table_or_segment[];
};
enum { UMR_HAS_OFFSET = 0x10, UMR_FAIL_IF_IN_USE = 0x20, UMR_FAIL_IF_FREE = 0x40, UMR_INLINE = 0x80 };

static void take_fields(struct key* key, const struct umr* umr) {
#define UPDATED(bit, name) \
    { bit, BIT_OFFSET(mkc, name), BIT_WIDTH(mkc, name) }
    static const struct {
        int mask_bit, offset, width;
    } fields[] = {
        UPDATED(0, len),        UPDATED(0, length64), UPDATED(1, log_page_size),
        UPDATED(6, start_addr), UPDATED(7, pd),       UPDATED(13, mkey_7_0),
        UPDATED(17, lr),        UPDATED(18, lw),      UPDATED(19, rr),
        UPDATED(20, rw),        UPDATED(21, a),       UPDATED(25, relaxed_ordering_write),
        UPDATED(29, free),
    };
#undef UPDATED

    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        if (extract64(be64_to_cpu(umr->field_mask), fields[i].mask_bit, 1)) {
            set_field(key->context, fields[i].offset, fields[i].width,
                      get_field(umr->context, fields[i].offset, fields[i].width));
        }
    }
}

static void fill_table(struct key* key, u64 first_word, const u8* words, u64 bytes) {
    for (u64 i = 0; i < bytes / sizeof(u64) && first_word + i < key->table_words; i++) {
        key->table[first_word + i] = ldq_be_p(words + i * sizeof(u64));
    }
}

enum syndrome key_update(struct adapter* adapter, const struct send_wqe* wqe) {
    const struct umr* umr = (const struct umr*)wqe->segments;
    struct key* key = object_find(adapter, KEY, be32_to_cpu(wqe->immediate) >> 8);
    u64 first_octword = (u64)be32_to_cpu(umr->first_octword_high) << 16 | be16_to_cpu(umr->first_octword_low);
    u64 first_word = umr->flags & UMR_HAS_OFFSET ? 2 * first_octword : 0;
    u64 bytes = (u64)be16_to_cpu(umr->octwords) * SEGMENT_BYTES;

    if (!key || !KEY_FIELD(key, umr_en) ||
        umr->flags & (KEY_FIELD(key, free) ? UMR_FAIL_IF_FREE : UMR_FAIL_IF_IN_USE)) {
        return KEY_BIND_ERROR;
    }
    take_fields(key, umr);
    if (umr->flags & UMR_INLINE) {
        fill_table(key, first_word, umr->table_or_segment, MIN(bytes, (u64)(wqe_end(wqe) - umr->table_or_segment)));
        return SUCCESS;
    }
    g_autofree u8* words = g_malloc0(bytes);
    if (!access_segment(adapter, ANY_DOMAIN, FROM_MEMORY, umr->table_or_segment, words,
                        MIN(bytes, length_of(umr->table_or_segment)))) {
        return LOCAL_PROTECTION_ERROR;
    }
    fill_table(key, first_word, words, bytes);
    return SUCCESS;
}

static enum command_status create_key(const struct command* command) {
    const u8* context = ADDRESS_OF(create_mkey_in, command->in, memory_key_mkey_entry);
    const u8* table = ADDRESS_OF(create_mkey_in, command->in, klm_pas_mtt);
    u64 words = mode_of(context) == CROSSING ? 0 : 2 * GET(mkc, context, translations_octword_size);
    bool is_data_direct = GET(create_mkey_in, command->in, data_direct);

    if (is_data_direct && !command->adapter->data_direct) {
        return COMMAND_BAD_PARAMETER;
    }
    struct key* key = g_malloc0(sizeof(*key) + words * sizeof(u64));
    memcpy(key->context, context, sizeof(key->context));
    key->is_data_direct = is_data_direct;
    key->table_words = words;
    fill_table(key, 0, table, MAX(command->in_end - table, 0));
    return object_add(command, KEY, key);
}

static enum command_status destroy_key(const struct command* command) {
    return object_destroy(command, KEY);
}

static enum command_status query_special_keys(const struct command* command) {
    SET(query_special_contexts_out, command->out, terminate_scatter_list_mkey, END_OF_LIST_KEY);
    return COMMAND_OK;
}

const struct command_handler key_commands[] = {
    {MLX5_CMD_OP_CREATE_MKEY, create_key},
    {MLX5_CMD_OP_DESTROY_MKEY, destroy_key},
    {MLX5_CMD_OP_QUERY_SPECIAL_CONTEXTS, query_special_keys},
    {0, NULL},
};

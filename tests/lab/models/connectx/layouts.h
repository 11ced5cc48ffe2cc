/* SPDX-License-Identifier: GPL-2.0 */
/* What the adapter and its drivers exchange in memory. All of it is big-endian. */
#ifndef LAB_CONNECTX_LAYOUTS_H
#define LAB_CONNECTX_LAYOUTS_H

#include "../models.h"

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;

/* The kernel's header describes commands by structs in which each byte stands for one bit. */
#define DECLARE_FLEX_ARRAY(type, name) type name[0]
#include <mlx5_ifc.h>

#define BIT_OFFSET(layout, field) offsetof(struct mlx5_ifc_##layout##_bits, field)
#define BIT_WIDTH(layout, field) sizeof(((struct mlx5_ifc_##layout##_bits*)0)->field)
#define BYTES_OF(layout) (sizeof(struct mlx5_ifc_##layout##_bits) / 8)
#define ADDRESS_OF(layout, base, field) ((base) + BIT_OFFSET(layout, field) / 8)
#define GET(layout, base, field) get_field(base, BIT_OFFSET(layout, field), BIT_WIDTH(layout, field))
#define SET(layout, base, field, value) set_field(base, BIT_OFFSET(layout, field), BIT_WIDTH(layout, field), value)
#define COPY(layout, to, from, field) SET(layout, to, field, GET(layout, from, field))

/* A field is 64 bits wide, or lies within one 32-bit word. */
static inline u64 get_field(const u8* base, int offset, int width) {
    const u8* word = base + offset / 32 * 4;

    return width == 64 ? ldq_be_p(word) : extract32(ldl_be_p(word), 32 - offset % 32 - width, width);
}

static inline void set_field(u8* base, int offset, int width, u64 value) {
    u8* word = base + offset / 32 * 4;

    if (width == 64) {
        stq_be_p(word, value);
    } else {
        stl_be_p(word, deposit32(ldl_be_p(word), 32 - offset % 32 - width, width, value));
    }
}

enum { PAGE_BYTES = 4096, LOG_PAGE_BYTES = 12, GID_BYTES = 16, MASK_24_BITS = 0xffffff };

enum command_status {
    COMMAND_OK = 0,
    COMMAND_BAD_OPCODE = 2,
    COMMAND_BAD_PARAMETER = 3,
    COMMAND_BAD_RESOURCE = 5,
    COMMAND_LIMIT_EXCEEDED = 8,
    COMMAND_BAD_QP_STATE = 0x10,
};

enum event_type {
    EVENT_COMPLETION = 0,
    EVENT_CQ_ERROR = 4,
    EVENT_QP_FATAL = 5,
    EVENT_PORT_CHANGE = 9,
    EVENT_COMMAND_DONE = 0xa,
    EVENT_QP_INVALID_REQUEST = 0x10,
    EVENT_QP_ACCESS_ERROR = 0x11,
    EVENT_LAST_WQE = 0x13,
};

struct QEMU_PACKED event {
    u8 reserved0;
    u8 type;
    u8 reserved1;
    u8 subtype;
    u8 reserved2[28];
    u32 data[7];
    u8 reserved3[3];
    u8 owner;
};

enum completion_kind {
    CQE_REQUEST = 0,
    CQE_WRITE_WITH_IMMEDIATE = 1,
    CQE_SEND = 2,
    CQE_SEND_WITH_IMMEDIATE = 3,
    CQE_REQUEST_ERROR = 13,
    CQE_RESPONSE_ERROR = 14,
};

enum syndrome {
    SUCCESS = 0,
    LOCAL_LENGTH_ERROR = 1,
    LOCAL_QP_OPERATION_ERROR = 2,
    LOCAL_PROTECTION_ERROR = 4,
    FLUSHED = 5,
    KEY_BIND_ERROR = 6,
    BAD_RESPONSE = 0x10,
    REMOTE_INVALID_REQUEST = 0x12,
    REMOTE_ACCESS_ERROR = 0x13,
    REMOTE_OPERATION_ERROR = 0x14,
    RETRIES_EXCEEDED = 0x15,
    RNR_RETRIES_EXCEEDED = 0x16,
    /* Only in an answer on the wire, never in a completion. */
    RECEIVER_NOT_READY = 0xff,
};

struct QEMU_PACKED completion {
    u8 reserved0[20];
    u16 checksum;
    u16 source_lid;
    u32 flags_and_source_qpn;
    u8 reserved1[4];
    u32 user_index;
    u32 immediate;
    u8 reserved2[4];
    u32 byte_count;
    u8 reserved3[6];
    u8 vendor_syndrome;
    u8 syndrome;
    u32 opcode_and_qpn;
    u16 wqe_counter;
    u8 signature;
    u8 kind_and_owner;
};

enum opcode {
    OPCODE_NOP = 0,
    OPCODE_WRITE = 8,
    OPCODE_WRITE_WITH_IMMEDIATE = 9,
    OPCODE_SEND = 0xa,
    OPCODE_SEND_WITH_IMMEDIATE = 0xb,
    OPCODE_READ = 0x10,
    OPCODE_COMPARE_AND_SWAP = 0x11,
    OPCODE_FETCH_AND_ADD = 0x12,
    OPCODE_UMR = 0x25,
};

enum {
    SEGMENT_BYTES = 16,
    WQE_BLOCK_BYTES = 64,
    LARGEST_WQE = 1024,
    LARGEST_RECEIVE_WQE = 512,
    END_OF_LIST_KEY = 0x100
};

/* A work request as it lies in a send queue. */
struct QEMU_PACKED send_wqe {
    u8 modifier;
    u16 index;
    u8 opcode;
    u8 qpn[3];
    u8 segment_count;
    u8 reserved[3];
    u8 flags;
    u32 immediate;
    u8 segments[LARGEST_WQE - SEGMENT_BYTES];
};

static inline const u8* wqe_end(const struct send_wqe* wqe) {
    return (const u8*)wqe + SEGMENT_BYTES * (wqe->segment_count & 0x3f);
}

static inline int wqe_blocks(const struct send_wqe* wqe) {
    return MAX(1, DIV_ROUND_UP((wqe->segment_count & 0x3f) * SEGMENT_BYTES, WQE_BLOCK_BYTES));
}

static inline bool wqe_is_signalled(const struct send_wqe* wqe) {
    return wqe->flags & 8;
}

/* The destination of a datagram, which follows the control segment. */
struct QEMU_PACKED address_vector {
    u32 q_key;
    u32 reserved0;
    u32 extended_and_qpn;
    u8 reserved1[2];
    u16 lid;
    u8 reserved2[4];
    u8 mac[6];
    u8 reserved3[2];
    u32 grh_and_gid_index;
    u8 gid[GID_BYTES];
};

#endif

/* SPDX-License-Identifier: GPL-2.0 */
/* A ConnectX with one port, as far as mlx5_core, mlx5_ib and libmlx5 can see it. All calls hold QEMU's big lock. */
#ifndef LAB_CONNECTX_ADAPTER_H
#define LAB_CONNECTX_ADAPTER_H

#include "connectx_controls.h"
#include "layouts.h"

enum { MELLANOX = 0x15b3, LOG_MAX_OBJECTS = 14, ROCE_ADDRESSES = 255, ADAPTERS_PER_NODE = 16 };
enum { BAR_BYTES = 32 << 20, DOORBELL_PAGES_OFFSET = 0x10000 };

enum object_kind {
    EVENT_QUEUE,
    COMPLETION_QUEUE,
    KEY,
    QUEUE_PAIR,
    SHARED_RECEIVE_QUEUE,
    SEND_QUEUE,
    RECEIVE_QUEUE,
    KINDS
};

struct roce_address {
    u8 gid[GID_BYTES];
    u8 version;
};

struct port {
    bool is_disabled;
    u32 mtu;
    u32 times_down;
    u64 bytes_sent;
    u64 bytes_received;
    u16 p_key_violations;
    struct roce_address roce_addresses[ROCE_ADDRESSES];
    u8 transport_counters[BYTES_OF(query_q_counter_out)];
};

struct adapter {
    PCIDevice pci;
    MemoryRegion bar;

    /* The LID, and the end of the MAC address: ADAPTERS_PER_NODE times the node, plus a number from 1. */
    u16 address;
    bool is_roce;
    char* cables;
    PCIDevice* data_direct;

    u32 controls[CONTROL_COUNT];
    u32 delayed_switches[SWITCH_COUNT];
    u64 delay_ends_at;
    u64 gpu_bytes;
    u64 data_direct_bytes;

    /* 0 until the driver has started the firmware. */
    u64 command_queue;
    u32 heartbeat;
    GHashTable* objects[KINDS];
    u32 last_number[KINDS];
    u32 last_plain_number;
    u32 last_uar;
    struct port port;
};

#define COUNT(adapter, counter)                                           \
    SET(query_q_counter_out, (adapter)->port.transport_counters, counter, \
        GET(query_q_counter_out, (adapter)->port.transport_counters, counter) + 1)

/* Both buffers are zeroed beyond their lengths, by more than any fixed layout. */
struct command {
    struct adapter* adapter;
    const u8* in;
    const u8* in_end;
    u8* out;
};

/* Each part lists the commands that it serves, and ends its list with zeros. */
struct command_handler {
    u16 opcode;
    enum command_status (*run)(const struct command* command);
};
extern const struct command_handler capability_commands[], port_commands[], event_commands[], key_commands[],
    queue_pair_commands[], receive_commands[], ethernet_commands[];

/* device.c */
void firmware_restart(struct adapter* adapter);

/* commands.c */
void commands_run(struct adapter* adapter, u32 slots);

/* objects.c */
void objects_reset(struct adapter* adapter);
void* object_find(struct adapter* adapter, enum object_kind kind, u32 number);
/* Takes the object over, and answers the command with its number. */
enum command_status object_add(const struct command* command, enum object_kind kind, void* object);
u32 object_number(const u8* command_or_answer);
enum command_status object_destroy(const struct command* command, enum object_kind kind);

/* controls.c */
void controls_write(struct adapter* adapter, enum connectx_control control, u32 value);
void controls_count_gpu_bytes(struct adapter* adapter, u64 bytes, bool by_data_direct);

/* dma.c: the pages of a queue, which are the last member of its object. */
struct pages {
    int log_page_bytes;
    u64 offset;
    u32 count;
    u64 addresses[];
};
/* Allocates an object of `size` bytes that ends in its pages, and fills those from the end of the command. */
void* object_with_pages(size_t size, const struct command* command, const u8* list, int log_page_size, int page_offset);
void pages_read(struct adapter* adapter, const struct pages* pages, u64 offset, void* to, size_t bytes);
void pages_write(struct adapter* adapter, const struct pages* pages, u64 offset, const void* from, size_t bytes);
u32 read_doorbell_record(struct adapter* adapter, u64 address);
void send_wqe_read(struct adapter* adapter, const struct pages* pages, u64 ring_start, int log_blocks, u16 first_block,
                   struct send_wqe* wqe);
enum direction { FROM_MEMORY, TO_MEMORY };
bool move_payload(struct adapter* adapter, PCIDevice* requester, u64 address, u8* bytes, u64 length,
                  enum direction direction);

/* events.c */
void event_raise(struct adapter* adapter, struct event event);
void event_about_queue(struct adapter* adapter, enum event_type type, u32 number);
bool event_is_wanted(struct adapter* adapter, enum event_type type);
void event_queue_doorbell(struct adapter* adapter, u32 value, bool arm);
void completion_post(struct adapter* adapter, u32 queue, enum completion_kind kind, struct completion completion);
void completion_queue_arm(struct adapter* adapter, u32 queue, u32 consumed);

/* keys.c */
enum { ANY_DOMAIN = -1 };
enum access_result { ACCESS_DONE, ACCESS_DENIED, ACCESS_DMA_FAILED };
enum access_kind { LOCAL, REMOTE, ATOMIC };
struct access {
    int domain;
    enum access_kind kind;
    enum direction direction;
};
enum access_result key_access(struct adapter* adapter, u32 key, struct access access, u64 address, u8* bytes,
                              u64 length);
/* Data segments lie from `segment` to `end`. */
u64 segments_length(const u8* segment, const u8* end);
enum syndrome segments_gather(struct adapter* adapter, int domain, const u8* segment, const u8* end, u8* to);
enum syndrome segments_scatter(struct adapter* adapter, int domain, const u8* segment, const u8* end, u8* from,
                               u64 length);
enum syndrome key_update(struct adapter* adapter, const struct send_wqe* wqe);

/* port.c */
bool port_is_up(const struct adapter* adapter);
void port_changed(struct adapter* adapter);
u16 port_p_key(const struct adapter* adapter, u32 index);
struct roce_address port_gid(const struct adapter* adapter, u32 index);
/* 0 for a MAC address that is none of the model's. */
u16 address_of_mac(const u8* mac);

/* data_direct.c */
void data_direct_vuid(u16 adapter_address, char vuid[static 16]);

#endif

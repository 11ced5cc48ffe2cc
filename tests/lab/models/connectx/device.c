// SPDX-License-Identifier: GPL-2.0
/* The adapter's PCI function: the registers and doorbells in its BAR, and the controls in its configuration space. */
#include "queue_pair.h"
/* */
#include <hw/pci/msix.h>

enum { CONNECTX_6 = 0x101b, CLASS_INFINIBAND = 0x0207, VECTORS = 64, CRASH_IS_CURABLE = 1 };
enum { MSIX_CAPABILITY = 0x9c, MSIX_TABLE = 0x2000, MSIX_PENDING = 0x3000 };

enum {
    FIRMWARE_VERSION = 0,
    INTERFACE_REVISION = 4,
    COMMAND_QUEUE_HIGH = 0x10,
    COMMAND_QUEUE_LOW = 0x14,
    COMMAND_DOORBELL = 0x18,
    INITIALISING = 0x1fc,
    HEALTH_FIRMWARE_VERSION = 0x230,
    HEALTH_SEVERITY = 0x238,
    HEALTH_SYNDROME = 0x23c,
    CLOCK_HIGH = 0x1000,
    CLOCK_LOW = 0x1004,
    HEARTBEAT = 0x1010,
};
/* COMMAND_QUEUE_LOW also holds the queue's shape, 32 slots of 64 bytes, and the state of the interface. */
enum { QUEUE_SHAPE = 0x56, INTERFACE_STATE = 7 << 8, INTERFACE_DISABLED = 1 << 8, INTERFACE_RESET = 7 << 8 };
enum { CAN_BE_RESET = 1 << 30, ASKS_FOR_RESET = 0x82, FIRMWARE_INTERNAL_ERROR = 1 };

/* Within a doorbell page. */
enum { ARM_CQ = 0x20, ARM_EQ = 0x40, UPDATE_EQ = 0x48, SEND_DOORBELLS = 0x800, SEND_DOORBELL_BYTES = 0x100 };

void firmware_restart(struct adapter* adapter) {
    objects_reset(adapter);
    adapter->controls[CRASH] = 0;
    adapter->command_queue = 0;
    adapter->port = (struct port){.mtu = adapter->is_roce ? 1522 : 4096};
}

static u32 read_register(struct adapter* adapter, hwaddr offset) {
    enum { MAJOR = 20, MINOR = 43, SUBMINOR = 1014, COMMAND_INTERFACE = 5 };
    bool has_crashed = adapter->controls[CRASH];

    switch (offset) {
    case FIRMWARE_VERSION:
        return MINOR << 16 | MAJOR;
    case INTERFACE_REVISION:
        return COMMAND_INTERFACE << 16 | SUBMINOR;
    case COMMAND_QUEUE_LOW:
        return (u32)adapter->command_queue | QUEUE_SHAPE | (adapter->command_queue ? 0 : INTERFACE_DISABLED);
    case INITIALISING:
        return CAN_BE_RESET | (u32)has_crashed << 31;
    case HEALTH_FIRMWARE_VERSION:
        return MAJOR << 24 | MINOR << 16 | SUBMINOR;
    case HEALTH_SEVERITY:
        return has_crashed ? (u32)ASKS_FOR_RESET << 24 : 0;
    case HEALTH_SYNDROME:
        return has_crashed ? FIRMWARE_INTERNAL_ERROR << 16 : 0;
    case CLOCK_HIGH:
        return qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL) >> 32;
    case CLOCK_LOW:
        return qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
    case HEARTBEAT:
        return adapter->heartbeat += !has_crashed;
    default:
        return 0;
    }
}

static void write_register(struct adapter* adapter, hwaddr offset, u32 value) {
    if (offset == COMMAND_QUEUE_LOW && (value & INTERFACE_STATE) == INTERFACE_RESET) {
        if (adapter->controls[CRASH] <= CRASH_IS_CURABLE) {
            firmware_restart(adapter);
        }
    } else if (adapter->controls[CRASH]) {
        return;
    } else if (offset == COMMAND_QUEUE_HIGH) {
        /* A driver that starts has forgotten the queues of the last one. */
        firmware_restart(adapter);
        adapter->command_queue = (u64)value << 32;
    } else if (offset == COMMAND_QUEUE_LOW) {
        adapter->command_queue |= ROUND_DOWN(value, PAGE_BYTES);
    } else if (offset == COMMAND_DOORBELL) {
        commands_run(adapter, value);
    }
}

/* A BlueFlame write brings the whole request, but the doorbell record and the queue in memory say the same. */
static void ring_send_doorbell(struct adapter* adapter, u32 number) {
    struct queue_pair* qp = object_find(adapter, QUEUE_PAIR, number);

    if (qp) {
        adapter->controls[DOORBELLS] += QP(qp, st) == SERVICE_RC;
        requester_run(qp);
    } else {
        ethernet_doorbell(adapter, number);
    }
}

static u64 read_bar(void* adapter, hwaddr offset, unsigned size) {
    return bswap32(read_register(adapter, ROUND_DOWN(offset, sizeof(u32)))) >> 8 * (offset % sizeof(u32));
}

static void write_bar(void* opaque, hwaddr offset, u64 value, unsigned size) {
    struct adapter* adapter = opaque;
    u32 first = bswap32(value), second = bswap32(value >> 32);
    hwaddr within_page = offset % PAGE_BYTES;

    if (offset < DOORBELL_PAGES_OFFSET) {
        write_register(adapter, offset, first);
    } else if (adapter->controls[CRASH]) {
        return;
    } else if (within_page == ARM_EQ || within_page == UPDATE_EQ) {
        event_queue_doorbell(adapter, first, within_page == ARM_EQ);
    } else if (within_page == ARM_CQ && size == sizeof(u64)) {
        completion_queue_arm(adapter, second, first);
    } else if (within_page >= SEND_DOORBELLS && within_page % SEND_DOORBELL_BYTES == 0 && size == sizeof(u64)) {
        ring_send_doorbell(adapter, second >> 8);
    }
}

static u32 control_at(u32 offset) {
    return (offset - CONNECTX_CONTROLS_OFFSET) / sizeof(u32);
}

static u32 read_configuration(PCIDevice* device, u32 offset, int size) {
    if (control_at(offset) < CONTROL_COUNT && size == sizeof(u32)) {
        return ((struct adapter*)device)->controls[control_at(offset)];
    }
    return pci_default_read_config(device, offset, size);
}

static void write_configuration(PCIDevice* device, u32 offset, u32 value, int size) {
    if (control_at(offset) < SWITCH_COUNT && size == sizeof(u32)) {
        controls_write((struct adapter*)device, control_at(offset), value);
    } else {
        pci_default_write_config(device, offset, value, size);
    }
}

static void realize(PCIDevice* device, Error** error) {
    static const MemoryRegionOps operations = {
        .read = read_bar,
        .write = write_bar,
        .endianness = DEVICE_LITTLE_ENDIAN,
        .valid = {.min_access_size = 1, .max_access_size = sizeof(u64)},
        .impl = {.min_access_size = 1, .max_access_size = sizeof(u64)},
    };
    struct adapter* adapter = (struct adapter*)device;

    pci_config_set_class(device->config, adapter->is_roce ? PCI_CLASS_NETWORK_ETHERNET : CLASS_INFINIBAND);
    memory_region_init_io(&adapter->bar, OBJECT(device), &operations, adapter, "connectx", BAR_BYTES);
    pci_register_bar(device, 0, PCI_BASE_ADDRESS_MEM_TYPE_64 | PCI_BASE_ADDRESS_MEM_PREFETCH, &adapter->bar);
    add_express_capability(device);
    if (msix_init(device, VECTORS, &adapter->bar, 0, MSIX_TABLE, &adapter->bar, 0, MSIX_PENDING, MSIX_CAPABILITY,
                  error)) {
        return;
    }
    for (int vector = 0; vector < VECTORS; vector++) {
        msix_vector_use(device, vector);
    }
    firmware_restart(adapter);
    fabric_join(adapter);
}

#define SWITCH_PROPERTY(name, text) DEFINE_PROP_UINT32(text, struct adapter, controls[name], 0),

static void adapter_class(ObjectClass* class, void* data) {
    static Property properties[] = {
        DEFINE_PROP_UINT16("address", struct adapter, address, 1),
        DEFINE_PROP_BOOL("roce", struct adapter, is_roce, false),
        DEFINE_PROP_STRING("cables", struct adapter, cables),
        CONNECTX_SWITCHES(SWITCH_PROPERTY) DEFINE_PROP_END_OF_LIST(),
    };
    PCIDeviceClass* pci = PCI_DEVICE_CLASS(class);

    pci->realize = realize;
    pci->config_read = read_configuration;
    pci->config_write = write_configuration;
    pci->vendor_id = MELLANOX;
    pci->device_id = CONNECTX_6;
    device_class_set_props(DEVICE_CLASS(class), properties);
}

static void register_types(void) {
    register_express_type("connectx-model", sizeof(struct adapter), adapter_class);
}
type_init(register_types);

// SPDX-License-Identifier: GPL-2.0
/* A GPU's PCI function: NVIDIA's ids and, if asked for, memory behind a BAR. The stand-in nvidia.ko does the rest. */
#include "models.h"
/* */
#include <hw/pci/pci_bus.h>

enum { NVIDIA = 0x10de, H100 = 0x2330, MEMORY_BAR = 1 };

struct gpu {
    PCIDevice pci;
    MemoryRegion memory;
    uint64_t memory_bytes;
    uint16_t device_id;
};

static void realize(PCIDevice* device, Error** error) {
    struct gpu* gpu = (struct gpu*)device;

    pci_config_set_device_id(device->config, gpu->device_id);
    if (!pci_bus_is_root(pci_get_bus(device))) {
        add_express_capability(device);
    }
    if (gpu->memory_bytes) {
        memory_region_init_ram(&gpu->memory, OBJECT(device), "gpu-memory", gpu->memory_bytes, error);
        pci_register_bar(device, MEMORY_BAR, PCI_BASE_ADDRESS_MEM_TYPE_64 | PCI_BASE_ADDRESS_MEM_PREFETCH,
                         &gpu->memory);
    }
}

static void gpu_class(ObjectClass* class, void* data) {
    static Property properties[] = {
        DEFINE_PROP_SIZE("memory", struct gpu, memory_bytes, 0),
        DEFINE_PROP_UINT16("device-id", struct gpu, device_id, H100),
        DEFINE_PROP_END_OF_LIST(),
    };

    PCI_DEVICE_CLASS(class)->realize = realize;
    PCI_DEVICE_CLASS(class)->vendor_id = NVIDIA;
    PCI_DEVICE_CLASS(class)->class_id = PCI_CLASS_DISPLAY_3D;
    device_class_set_props(DEVICE_CLASS(class), properties);
}

static void register_types(void) {
    register_express_type(TYPE_GPU_MODEL, sizeof(struct gpu), gpu_class);
}
type_init(register_types);

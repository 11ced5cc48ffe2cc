// SPDX-License-Identifier: GPL-2.0
/* A ConnectX-8's second function, beside the GPU. It has only a name in its vital product data, and makes DMA. */
#include "fabric.h"
/* */
#include <qapi/error.h>

enum { DATA_DIRECT_FUNCTION = 0x2100, CONNECTX_8 = 0x1023, CLASS_DMA_CONTROLLER = 0x0801, VPD_CAPABILITY = 0x48 };

struct data_direct {
    PCIDevice pci;
    u16 adapter_address;
    u8 product_data[64];
};

void data_direct_vuid(u16 adapter_address, char vuid[static 16]) {
    g_snprintf(vuid, 16, "MODEL%05u", adapter_address);
}

/* A name, the read-only keywords VU and RV, and the end tag. The driver does not verify RV's checksum. */
static void write_product_data(struct data_direct* function) {
    static const u8 head[] = {0x82, 2, 0, 'D', 'D', 0x90, 17, 0, 'V', 'U', 10};
    static const u8 tail[] = {'R', 'V', 1, 0, 0x78};
    char* vuid = (char*)function->product_data + sizeof(head);

    memcpy(function->product_data, head, sizeof(head));
    data_direct_vuid(function->adapter_address, vuid);
    memcpy(vuid + strlen(vuid), tail, sizeof(tail));
}

static void write_configuration(PCIDevice* device, u32 offset, u32 value, int size) {
    struct data_direct* function = (struct data_direct*)device;

    pci_default_write_config(device, offset, value, size);
    if (offset == VPD_CAPABILITY + PCI_VPD_ADDR) {
        u32 first = MIN(value & PCI_VPD_ADDR_MASK, sizeof(function->product_data) - sizeof(u32));

        memcpy(device->config + VPD_CAPABILITY + PCI_VPD_DATA, function->product_data + first, sizeof(u32));
        pci_set_word(device->config + offset, value | PCI_VPD_ADDR_F);
    }
}

static void realize(PCIDevice* device, Error** error) {
    struct data_direct* function = (struct data_direct*)device;
    struct adapter* adapter = fabric_local_adapter(function->adapter_address);

    if (!adapter) {
        error_setg(error, "no adapter with the address %u precedes this function", function->adapter_address);
        return;
    }
    adapter->data_direct = device;
    pci_config_set_device_id(adapter->pci.config, CONNECTX_8);
    add_express_capability(device);
    write_product_data(function);
    pci_add_capability(device, PCI_CAP_ID_VPD, VPD_CAPABILITY, PCI_CAP_VPD_SIZEOF, error);
}

static void data_direct_class(ObjectClass* class, void* data) {
    static Property properties[] = {
        DEFINE_PROP_UINT16("adapter", struct data_direct, adapter_address, 1),
        DEFINE_PROP_END_OF_LIST(),
    };
    PCIDeviceClass* pci = PCI_DEVICE_CLASS(class);

    pci->realize = realize;
    pci->config_write = write_configuration;
    pci->vendor_id = MELLANOX;
    pci->device_id = DATA_DIRECT_FUNCTION;
    pci->class_id = CLASS_DMA_CONTROLLER;
    device_class_set_props(DEVICE_CLASS(class), properties);
}

static void register_types(void) {
    register_express_type("data-direct-model", sizeof(struct data_direct), data_direct_class);
}
type_init(register_types);

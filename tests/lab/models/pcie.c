// SPDX-License-Identifier: GPL-2.0
/* PCIe links of 16 GT/s x16. QEMU's own switch and endpoints have 2.5 GT/s x1, which the product would report. */
#include "models.h"
/* */
#include <hw/pci/pcie_port.h>

enum { CAPABILITY_OFFSET = 0x60, SPEED_16_GT = 4, LANES = 16, SPEEDS_UP_TO_16_GT = 0x1e };

static void set_link(PCIDevice* device) {
    uint8_t* express = device->config + device->exp.exp_cap;
    uint16_t link = LANES << 4 | SPEED_16_GT;

    pci_set_long(express + PCI_EXP_LNKCAP, link);
    pci_set_word(express + PCI_EXP_LNKSTA, link);
    pci_set_long(express + PCI_EXP_LNKCAP2, SPEEDS_UP_TO_16_GT);
}

void add_express_capability(PCIDevice* device) {
    pcie_endpoint_cap_init(device, CAPABILITY_OFFSET);
    set_link(device);
    pci_set_word(device->config + CAPABILITY_OFFSET + PCI_EXP_DEVCTL, PCI_EXP_DEVCTL_READRQ_512B);
    pci_set_word(device->wmask + CAPABILITY_OFFSET + PCI_EXP_DEVCTL, (uint16_t)~PCI_EXP_DEVCTL_BCR_FLR);
}

void register_express_type(const char* name, size_t size, void (*class_init)(ObjectClass* class, void* data)) {
    static InterfaceInfo express[] = {{INTERFACE_PCIE_DEVICE}, {NULL}};

    type_register(&(TypeInfo){
        .name = name,
        .parent = TYPE_PCI_DEVICE,
        .instance_size = size,
        .class_init = class_init,
        .interfaces = express,
    });
}

static void (*realize_slow_upstream_port)(PCIDevice* device, Error** error);

static void realize_upstream_port(PCIDevice* device, Error** error) {
    realize_slow_upstream_port(device, error);
    set_link(device);
}

static void upstream_port_class(ObjectClass* class, void* data) {
    realize_slow_upstream_port = PCI_DEVICE_CLASS(class)->realize;
    PCI_DEVICE_CLASS(class)->realize = realize_upstream_port;
}

static void init_downstream_port(Object* object) {
    PCIE_SLOT(object)->speed = QEMU_PCI_EXP_LNK_16GT;
    PCIE_SLOT(object)->width = QEMU_PCI_EXP_LNK_X16;
}

static void register_types(void) {
    type_register(
        &(TypeInfo){.name = "switch-upstream", .parent = "x3130-upstream", .class_init = upstream_port_class});
    type_register(&(TypeInfo){
        .name = "switch-downstream",
        .parent = "xio3130-downstream",
        .instance_init = init_downstream_port,
    });
}
type_init(register_types);

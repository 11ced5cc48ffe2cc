/* SPDX-License-Identifier: GPL-2.0 */
/* PCI devices that a preloaded library adds to Debian's QEMU. */
#ifndef LAB_MODELS_H
#define LAB_MODELS_H

/* QEMU's other headers need this one first. */
#include <qemu/osdep.h>
/* */
#include <hw/pci/pci.h>
#include <hw/qdev-properties.h>
#include <qemu/module.h>
#include <qemu/units.h>

#define TYPE_GPU_MODEL "gpu-model"

/* Gives an endpoint the PCI Express capability, with a link of 16 GT/s x16. */
void add_express_capability(PCIDevice* device);
void register_express_type(const char* name, size_t size, void (*class_init)(ObjectClass* class, void* data));

#endif

#pragma once

// Decodes PCI configuration space. Only the registers that matter are read: each read is a slow
// bus cycle, and some devices do not survive a read of their undefined ones.

#include <functional>

#include "machine/pci/pci.hpp"
#include "os/handle.hpp"

namespace peermem {

// The aligned 32 bits at an offset, or nothing where they cannot be read.
using ConfigReader = std::function<std::optional<uint32_t>(unsigned offset)>;

// The argument must outlive the returned reader.
ConfigReader config_reader(std::string_view bytes);
ConfigReader config_reader(const Fd& file);

struct BusRange {
    uint8_t secondary = 0;
    uint8_t subordinate = 0;

    bool operator==(const BusRange&) const = default;
};

// Fills in what can be read, and leaves the other fields as they are.
void decode_config(const ConfigReader& read, PciFunction& function);
// Absent if the function is not a bridge.
std::optional<BusRange> buses_behind(const ConfigReader& read);
std::optional<unsigned> acs_control_offset(const ConfigReader& read);

}  // namespace peermem

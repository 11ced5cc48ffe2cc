#pragma once

#include <map>

#include "machine/net/rdma_devices.hpp"

namespace peermem {

// Reads the port's error and loss counters, which queries the adapter's firmware.
std::map<std::string, uint64_t> read_error_counters(const fs::path& root, const std::string& device, uint8_t port);

// Like read_error_counters(), for a local device. On Ethernet, adds the network interface's link counters.
std::map<std::string, uint64_t> read_port_history(const fs::path& root, const RdmaDevice& device, const RdmaPort& port);

// Whether the counter indicates a physical link fault. Other error counters also rise with congestion.
bool counts_link_damage(std::string_view counter);

}  // namespace peermem

#pragma once

// NCCL's topology file. Cloud providers supply one because a virtual machine's flat PCI bus hides the real topology.

#include <map>

#include "os/files.hpp"

namespace peermem {

inline constexpr const char* default_topology_file = "/var/run/nvidia-topologyd/virtualTopology.xml";

struct TopologyFile {
    // Maps each PCI address to the unique numbers of its ancestors: first its CPU, then the switches.
    std::map<std::string, std::vector<uint32_t>> ancestors;
    // Why the file cannot be used, or empty.
    std::string problem{};
};

TopologyFile parse_topology_file(std::string_view text);
TopologyFile read_topology_file(const fs::path& path);

}  // namespace peermem

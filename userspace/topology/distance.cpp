#include "topology/distance.hpp"

#include <algorithm>

namespace peermem {
namespace {

enum class PexLevel { outer, inner };

// The ids are those by which NCCL recognises the two levels.
bool is_pex_switch(const PciFunction& function, PexLevel level) {
    constexpr uint16_t gen4 = 0xc010;
    constexpr uint16_t gen5 = 0xc030;
    const uint32_t family = function.subsystem & 0xfffff000;
    return function.vendor == pci_id::broadcom_lsi &&
           ((function.device == gen4 && family == 0x1000a000) ||
            (function.device == gen5 && family == (level == PexLevel::inner ? 0x10001000 : 0x10000000)));
}

PciRoute without_inner_switches(const PciRoute& route) {
    PciRoute folded;
    for (size_t i = 0; i < route.size(); ++i) {
        if (is_inner_pex_switch(route, i)) {
            // Drop the downstream port above the inner switch too.
            folded.pop_back();
        } else {
            folded.push_back(route[i]);
        }
    }
    return folded;
}

std::optional<Nearness> by_file(const TopologyFile& file, const PciFunction& left, const PciFunction& right) {
    const auto one = file.ancestors.find(left.address.text());
    const auto other = file.ancestors.find(right.address.text());
    if (one == file.ancestors.end() || other == file.ancestors.end()) {
        return std::nullopt;
    }
    const auto shared =
        static_cast<size_t>(std::ranges::mismatch(one->second, other->second).in1 - one->second.begin());
    if (shared < 2) {
        return Nearness{shared == 0 ? Distance::system : Distance::host_bridge, 0};
    }
    // Counted as in the PCI tree, where each switch is two functions.
    const size_t below = one->second.size() + other->second.size() - 2 * shared;
    return Nearness{below == 0 ? Distance::one_switch : Distance::switches, 4 + 2 * below};
}

Nearness by_tree(const PciRoute& left, const PciRoute& right) {
    if (const size_t shared = shared_bridges(left, right); shared > 0) {
        return {std::max(left.size(), right.size()) <= shared + 2 ? Distance::one_switch : Distance::switches,
                left.size() + right.size() - 2 * shared};
    }
    const auto& [one, other] = std::tie(left.back()->numa_node, right.back()->numa_node);
    if (one && other && one != other) {
        return {Distance::system, 0};
    }
    return {left[0]->address.bus() == right[0]->address.bus() ? Distance::host_bridge : Distance::numa_node, 0};
}

}  // namespace

size_t shared_bridges(const PciRoute& left, const PciRoute& right) {
    if (left.empty() || right.empty()) {
        return 0;
    }
    return static_cast<size_t>(std::mismatch(left.begin(), left.end() - 1, right.begin(), right.end() - 1).first -
                               left.begin());
}

bool is_inner_pex_switch(const PciRoute& route, size_t index) {
    // Below a root port, upstream ports are at odd positions. Both levels of a Gen4 chip look alike, so in a chain of
    // such chips every second level is an inner one.
    bool is_inner = false;
    for (size_t i = index; i >= 3 && i % 2 == 1 && is_pex_switch(*route[i], PexLevel::inner) &&
                           is_pex_switch(*route[i - 2], PexLevel::outer) && route[i]->device == route[i - 2]->device;
         i -= 2) {
        is_inner = !is_inner;
    }
    return is_inner && index + 1 < route.size();
}

bool is_below_grace(const PciRoute& to_gpu) {
    return to_gpu.size() > 1 && to_gpu[0]->vendor == pci_id::nvidia;
}

Nearness separation(const Snapshot& snapshot, const PciRoute& left, const PciRoute& right) {
    if (left.empty() || right.empty()) {
        return {Distance::unknown, 0};
    }
    const auto& file = snapshot.job.topology;
    if (const auto described = file ? by_file(*file, *left.back(), *right.back()) : std::nullopt) {
        return *described;
    }
    return left[0] == right[0] ? by_tree(without_inner_switches(left), without_inner_switches(right))
                               : by_tree(left, right);
}

Nearness nearness(const Snapshot& snapshot, const PciRoute& to_gpu, const PciRoute& to_nic) {
    // A GB10's GPU is on no PCIe path, and every adapter is equally near.
    return snapshot.platform.gb10 ? Nearness{Distance::unknown, 0} : separation(snapshot, to_gpu, to_nic);
}

}  // namespace peermem

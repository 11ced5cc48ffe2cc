#include "rules/machine/inventory.hpp"

#include <fmt/core.h>

#include <set>

#include "os/text.hpp"

namespace peermem {
namespace {

Finding fewer(const char* subject, const std::set<std::string>& found, unsigned expected, Remedy remedy) {
    return {Id::hardware_missing,
            Severity::error,
            subject,
            fmt::format("{} were expected, and {} can be used", expected, found.size()),
            {"found: " + (found.empty() ? "none" : join({found.begin(), found.end()}, ", "))},
            {std::move(remedy)},
            {subject}};
}

std::set<std::string> usable_gpus(const Snapshot& snapshot) {
    std::set<std::string> addresses;
    const bool asked = snapshot.gpus.state != ProbeState::not_asked;
    for (const auto& gpu : asked ? snapshot.gpus.items : known_gpus(snapshot)) {
        addresses.insert(gpu.address.text());
    }
    return addresses;
}

std::set<std::string> usable_nics(const Snapshot& snapshot, const CheckOptions& options) {
    std::set<std::string> names;
    for (const auto& port : ready_ports(snapshot, options)) {
        names.insert(port.device);
    }
    return names;
}

}  // namespace

Findings check_inventory(const Snapshot& snapshot, const CheckOptions& options) {
    Findings findings;
    if (const auto gpus = usable_gpus(snapshot); gpus.size() < options.expected_gpus) {
        findings.push_back(fewer("gpus", gpus, options.expected_gpus,
                                 {Actor::administrator, "look for a GPU that the driver has lost", "nvidia-smi"}));
    }
    if (const auto nics = usable_nics(snapshot, options); nics.size() < options.expected_nics) {
        findings.push_back(fewer("nics", nics, options.expected_nics,
                                 {Actor::administrator, "look for a port that is down or gone", "rdma link"}));
    }
    constexpr size_t functions_of_a_gb10 = 4;
    const size_t adapters = snapshot.devices.pci.matching(&PciFunction::is_adapter).size();
    if (snapshot.platform.gb10 && adapters > 0 && adapters < functions_of_a_gb10) {
        findings.push_back({Id::hardware_missing,
                            Severity::warning,
                            "ConnectX-7",
                            "a GB10 shows each of its two ports on two PCIe links, and some of these four are missing",
                            {fmt::format("{} are on the bus", adapters)},
                            {{Actor::administrator, "reboot with the cables in place", "sudo reboot"}}});
    }
    return findings;
}

}  // namespace peermem

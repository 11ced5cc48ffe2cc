#include <fmt/core.h>

#include <set>

#include "os/text.hpp"
#include "rules/rule.hpp"
#include "topology/gb10.hpp"

namespace peermem {
namespace {

Finding fewer(const char* subject, const char* devices, const std::set<std::string>& found, unsigned expected,
              Remedy remedy) {
    return Finding(Id::hardware_missing, subject)
        .with_summary(fmt::format("Fewer {} are usable than expected: {} of {}.", devices, found.size(), expected))
        .with_evidence("found: " + (found.empty() ? "none" : join({found.begin(), found.end()}, ", ")))
        .with_remedies({std::move(remedy)});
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
    for (const auto& port : selected_ports(snapshot, options)) {
        if (port.state == PortState::ready || port.state == PortState::unsupported) {
            names.insert(port.device);
        }
    }
    return names;
}

}  // namespace

Findings check_inventory(const Facts& facts) {
    const Snapshot& snapshot = facts.snapshot;
    const CheckOptions& options = facts.run.options;
    Findings findings;
    if (const auto gpus = usable_gpus(snapshot); gpus.size() < options.expected_gpus) {
        findings.push_back(fewer("gpus", "GPUs", gpus, options.expected_gpus,
                                 {Actor::administrator, "Look for a GPU that the driver has lost", "nvidia-smi"})
                               .about(Scope::Kind::all_gpus));
    }
    if (const auto nics = usable_nics(snapshot, options); nics.size() < options.expected_nics) {
        findings.push_back(fewer("nics", "RDMA adapters", nics, options.expected_nics,
                                 {Actor::administrator, "Look for a port that is down or missing", "rdma link"})
                               .about(Scope::Kind::all_adapters));
    }
    const size_t adapters = snapshot.devices.pci.matching(&PciFunction::is_adapter).size();
    if (snapshot.platform.gb10 && adapters > 0 && adapters < gb10::adapter_functions) {
        findings.push_back(
            Finding(Id::hardware_missing, "ConnectX-7")
                .with_summary("Some of this GB10's four RDMA devices are missing. Each of its two ports "
                              "should appear on two PCIe links.")
                .with_evidence(fmt::format("{} are on the PCI bus", adapters))
                .with_remedies({{Actor::administrator, "Reboot with the cables attached", "sudo reboot"}})
                .about(Scope::Kind::isolated)
                .given(Circumstance::not_fatal));
    }
    return findings;
}

}  // namespace peermem

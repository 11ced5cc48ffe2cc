#include "explain/listings/lspci/parser.hpp"

#include <fmt/core.h>

#include <map>

#include "explain/listings/lspci/entry.hpp"
#include "os/error.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

using Entries = std::map<PciAddress, LspciEntry>;

// A paste often has a short listing before or after the long one.
void keep(std::vector<Entries>& listings, LspciEntry entry, bool whole) {
    constexpr size_t max_listings = 256;
    entry.finish(whole);
    const PciAddress address = entry.function.address;
    if (listings.empty() ||
        (entry.has_details && listings.back().contains(address) && listings.back().at(address).has_details)) {
        listings.emplace_back();
    }
    Entries& entries = listings.back();
    if (entry.has_details || !entries.contains(address)) {
        entries.insert_or_assign(address, std::move(entry));
    }
    if (entries.size() > PciTree::max_functions || listings.size() > max_listings) {
        throw Malformed(fmt::format("its output of lspci exceeds the limit of {} machines, each with {} PCI functions",
                                    max_listings, PciTree::max_functions));
    }
}

// `gaps` receives what is missing from the last listing.
std::vector<Entries> read_listings(std::string_view text, std::vector<std::string>& gaps) {
    std::vector<Entries> listings;
    std::optional<LspciEntry> current;
    bool ended = false;
    while (!text.empty()) {
        const size_t length = std::min(text.find('\n'), text.size());
        const auto line = trim(text.substr(0, length));
        const bool terminated = length < text.size();
        text.remove_prefix(std::min(length + 1, text.size()));
        if (auto next = LspciEntry::from_heading(line)) {
            if (current) {
                keep(listings, *std::move(current), true);
            }
            current = std::move(next);
            ended = false;
        } else if (current) {
            const bool continues = current->add(line);
            ended = (ended && !continues) || line.starts_with("Kernel ") || (line.empty() && terminated);
        }
    }
    if (current) {
        if (current->has_details && !ended) {
            gaps.push_back("it ends in the middle of " + current->function.address.text() +
                           ", so later devices may be missing");
        }
        keep(listings, *std::move(current), ended);
    }
    return listings;
}

void find_parents(Entries& entries) {
    const auto bus_of = [](const PciAddress& address) {
        return parse_number<uint8_t>(address.bus().substr(address.domain().size() + 1), 16).value_or(0);
    };
    std::map<std::pair<std::string, uint8_t>, const LspciEntry*> leading_to;
    for (const auto& [address, entry] : entries) {
        // An unconfigured bridge has secondary bus 0.
        if (entry.buses && entry.buses->secondary > 0) {
            leading_to.emplace(std::pair(address.domain(), entry.buses->secondary), &entry);
        }
    }
    for (auto& [address, entry] : entries) {
        // Virtual functions can lie on a later bus of the bridge's range.
        auto bridge = leading_to.upper_bound({address.domain(), bus_of(address)});
        if (bridge != leading_to.begin() && (--bridge)->first.first == address.domain() &&
            bus_of(address) <= std::max(bridge->second->buses.value_or(BusRange()).subordinate, bridge->first.second)) {
            entry.function.parent = bridge->second->function.address;
        }
    }
}

// Real hardware has a root port above every PCI Express endpoint.
bool lacks_its_bridges(const PciTree& pci, const PciFunction& function) {
    const PortKind top = pci.route_to(function.address)[0]->kind;
    return top == PortKind::endpoint || top == PortKind::downstream;
}

LspciCapture capture_of(Entries& entries) {
    LspciCapture capture;
    find_parents(entries);

    Platform& platform = capture.machine.platform;
    std::vector<PciFunction> functions;
    for (auto& [address, entry] : entries) {
        platform.is_virtual = platform.is_virtual || entry.names_a_hypervisor;
        const bool matters = entry.function.is_gpu() || entry.function.is_adapter();
        if ((matters && !entry.has_details) || (entry.function.class_code == pci_id::bridge_class && !entry.buses)) {
            capture.has_topology = false;
        }
        functions.push_back(std::move(entry.function));
    }
    platform.gb10 = gb10_among(functions);
    const PciTree& pci = capture.machine.devices.pci = PciTree(std::move(functions));

    if (!capture.has_topology) {
        capture.gaps.emplace_back("it does not say which device is behind which bridge");
    }
    for (const auto& function : pci.functions()) {
        if (capture.has_topology && !platform.is_virtual && (function.is_gpu() || function.is_adapter()) &&
            lacks_its_bridges(pci, function)) {
            capture.has_topology = false;
            capture.gaps.push_back("it lacks the bridges above " + function.address.text());
        }
    }
    return capture;
}

}  // namespace

std::vector<LspciCapture> parse_lspci(std::string_view text) {
    std::vector<LspciCapture> captures;
    std::vector<std::string> last_gaps;
    for (auto& entries : read_listings(text, last_gaps)) {
        captures.push_back(capture_of(entries));
    }
    if (!captures.empty()) {
        captures.back().gaps.insert(captures.back().gaps.begin(), last_gaps.begin(), last_gaps.end());
    }
    return captures;
}

}  // namespace peermem

// Fragments of the output of ip, ibv_devinfo, ibstat and lspci that are too small to be judged as a listing.

#include "explain/listings/listings.hpp"
#include "explain/rules/log_analysis.hpp"
#include "machine/net/ip_address.hpp"
#include "os/text.hpp"
#include "topology/ceiling.hpp"

namespace peermem {
namespace {

// From "inet 10.0.0.1/24 brd 10.0.0.255 scope global dynamic eth0".
std::pair<std::string, std::string> subnet_and_interface(const LogMatch& line) {
    const size_t at = line.before().rfind("inet ");
    const auto words = split(std::string_view(line.text).substr(at == std::string::npos ? line.text.size() : at), ' ');
    const auto parts = split(words.size() > 1 ? words[1] : "", '/');
    const auto address = parts.size() == 2 ? IpAddress::parse(parts[0]) : std::nullopt;
    const unsigned prefix = parts.size() == 2 ? parse_number<unsigned>(parts[1]).value_or(32) : 32;
    const auto name =
        std::find_if(std::find(words.begin(), words.end(), "global"), words.end(), [](std::string_view word) {
            return word != "global" && word != "dynamic" && word != "noprefixroute" && word != "secondary";
        });
    if (!address || prefix >= 32 || name == words.end()) {
        return {};
    }
    return {InterfaceAddress{*address, static_cast<uint8_t>(IpAddress::bits_before_ipv4 + prefix)}.subnet(),
            std::string(*name)};
}

void read_subnets(LogAnalysis& analysis) {
    const auto lines = analysis.all(LogEvent::address);
    for (const auto& line : lines) {
        const auto its = subnet_and_interface(line);
        const auto other = std::ranges::find_if(lines, [&](const LogMatch& it) {
            return it.has_same_source(line) && subnet_and_interface(it).first == its.first;
        });
        if (subnet_and_interface(*other).second != its.second) {
            analysis.add(Finding(Id::subnet_shared, "RoCE")
                             .with_summary("Two interfaces are in the same IP subnet. If they belong to one machine, "
                                           "connections arrive at the wrong adapter."),
                         {&*other, &line});
        }
    }
}

void read_mtus(LogAnalysis& analysis) {
    const auto* largest = analysis.with_largest(LogEvent::mtu);
    // A port that is down shows the smallest MTU.
    if (analysis.all(LogEvent::mtu).size() > 1 && !analysis.has(LogEvent::port_down)) {
        analysis.add({Id::mtu_mismatch, "RDMA"}, {analysis.with_smallest(LogEvent::mtu), largest});
    } else if (largest != nullptr && largest->number < max_rdma_mtu) {
        analysis.add(Finding(Id::mtu_small, "RDMA").given(Circumstance::undetermined), {largest});
    }
}

void read_ports(LogAnalysis& analysis) {
    for (const auto& down : analysis.all(LogEvent::port_down)) {
        const bool has_another = std::ranges::any_of(analysis.all(LogEvent::port_active),
                                                     [&](const LogMatch& it) { return it.has_same_source(down); });
        if (!analysis.listings().has_judged_ports_in(down.position.file)) {
            analysis.add(
                has_another ? harmless("unused port", "Another port is active.") : Finding(Id::port_down, "RDMA"),
                {&down});
        }
    }
}

}  // namespace

void check_interface_events(LogAnalysis& analysis) {
    read_subnets(analysis);
    read_mtus(analysis);
    read_ports(analysis);
}

void check_lspci_fragments(LogAnalysis& analysis) {
    const auto unjudged = [&](LogEvent event) {
        const auto* line = analysis.first(event);
        return line != nullptr && !analysis.listings().has_judged_tree_in(line->position.file) ? line : nullptr;
    };
    analysis.add_if_seen(Finding(Id::acs_redirect, "ACS")
                             .with_summary("ACS on a PCIe bridge redirects peer-to-peer traffic. This is a fault if "
                                           "the bridge is between a GPU and its adapter.")
                             .with_remedies({analyse_whole_tree()})
                             .given(Circumstance::unconfirmed),
                         unjudged(LogEvent::acs_redirects));
    if (!analysis.has_found(Id::pcie_link_downtrained) &&
        (!analysis.is_gb10() || analysis.largest(LogEvent::link_narrow) != 1)) {
        analysis.add_if_seen(slower_link("PCIe"), unjudged(LogEvent::link_narrow));
    }
}

}  // namespace peermem

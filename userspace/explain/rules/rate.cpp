// The rates that perftest and nccl-tests print, or that people type. A log seldom shows the ceiling, so only clear
// cases are faults.

#include <fmt/core.h>

#include "explain/rules/log_analysis.hpp"
#include "os/text.hpp"
#include "protocol/nccl_route.hpp"
#include "rules/transfer/rate_judgement.hpp"
#include "topology/gb10.hpp"

namespace peermem {
namespace {

bool lists_two_adapters(const LogMatch& line) {
    return nccl_log::count_adapters(line.text) > 1;
}

struct Rate {
    // Null if the log has none.
    const LogMatch* line = nullptr;
    double gbps = 0;
};

// One queue pair may not saturate a port, so the threshold is lower than for our own transfer.
constexpr double min_share_of_port = 0.6;

// A user's report often gives the expected rate as well as the measured one, so take the lowest.
Rate slowest(std::span<const LogMatch> lines, double to_gbps) {
    Rate rate;
    for (const auto& line : lines) {
        const double gbps = to_gbps * parse_decimal(line.name + line.detail).value_or(line.number);
        rate = gbps > 0 && (rate.line == nullptr || gbps < rate.gbps) ? Rate{&line, gbps} : rate;
    }
    return rate;
}

Rate link_rate(const LogAnalysis& analysis) {
    const Rate table = slowest(analysis.all(LogEvent::perftest_table), 1);
    return table.line != nullptr ? table : slowest(analysis.all(LogEvent::typed_link_rate), 1);
}

// The average over a sweep from small sizes says nothing about the link.
Rate collective_rate(const LogAnalysis& analysis) {
    constexpr double large = 64 << 20;
    constexpr double bits = 8;
    const auto* smallest = analysis.first(LogEvent::smallest_size);
    if (analysis.is_on_one_node()) {
        return {};
    }
    if (const auto* row = analysis.with_largest(LogEvent::bus_row); row != nullptr && row->number > 0) {
        return {row, bits * row->number};
    }
    const bool has_average = analysis.has(LogEvent::bus_rate) && (smallest == nullptr || smallest->number >= large);
    return slowest(analysis.all(has_average ? LogEvent::bus_rate : LogEvent::typed_bus_rate), bits);
}

const LogMatch* late_probe(const LogAnalysis& analysis) {
    return analysis.find(LogEvent::slot_power, [](const LogMatch& line) {
        return gb10::is_late_probe(uptime_in(line.before()).value_or(0));
    });
}

Finding low(const std::string& summary) {
    return Finding(Id::bandwidth_low, "rate").with_summary(summary).with_remedies({remedy::test_two_nodes()});
}

bool is_gb10_link_healthy(const Rate& link) {
    return link.gbps >= 0.75 * gb10::half_ceiling_gbps();
}

// After a late probe, the adapter is assumed to be capped unless a measured rate rules that out.
bool is_gb10_capped(const LogAnalysis& analysis, const Rate& link) {
    const auto is_fast = [](const JobRun& run) {
        const auto exceeds_cap = [](const LogMatch& line) { return 8 * line.number >= gb10::half_ceiling_gbps() / 2; };
        return std::ranges::any_of(run.of(LogEvent::bus_rate), exceeds_cap) ||
               std::ranges::any_of(run.of(LogEvent::bus_row), exceeds_cap);
    };
    return gb10::is_capped_rate(link.gbps) || (late_probe(analysis) != nullptr && link.line == nullptr &&
                                               std::ranges::none_of(analysis.log().runs, is_fast));
}

void read_gb10_link(LogAnalysis& analysis) {
    const Rate link = link_rate(analysis);
    if (is_gb10_capped(analysis, link)) {
        analysis.add(
            Finding(Id::gb10_nic_tx_capped, "ConnectX-7").given(Circumstance::causes_failure, link.line != nullptr),
            {link.line, late_probe(analysis)});
        return;
    }
    analysis.add_if_seen(harmless("27W", "Every GB10 logs this, even at full bandwidth."),
                         analysis.first(LogEvent::slot_power));
    if (link.line != nullptr && !is_gb10_link_healthy(link)) {
        analysis.add(
            low("The bandwidth is below the 110 Gb/s that one RDMA device of a GB10 should reach. At half of that, its "
                "PCIe link has two lanes instead of four."),
            {link.line});
    }
}

void read_gb10_collective(LogAnalysis& analysis, const Rate& bus) {
    const Rate link = link_rate(analysis);
    const double half = gb10::half_ceiling_gbps();
    if (is_gb10_capped(analysis, link) || (link.line != nullptr && !is_gb10_link_healthy(link))) {
        return;
    }
    if (bus.gbps < half / 2) {
        analysis.add(low(link.line != nullptr
                             ? "RDMA reaches its full bandwidth, and only NCCL is slow. Likely causes, in order: TCP "
                               "instead of RDMA; a network plug-in; a development build of NCCL."
                             : "The bandwidth is far below the 22 to 24 GB/s that two GB10s should reach. Likely "
                               "causes, in order: the 13 Gb/s cap after a cable was plugged in; TCP instead of RDMA."),
                     {bus.line, link.line});
    } else if (analysis.has(LogEvent::nccl) &&
               std::ranges::none_of(analysis.all(LogEvent::adapter_list), lists_two_adapters) &&
               bus.gbps < 1.05 * half) {
        analysis.add(Finding(Id::hca_selection_wrong, "NCCL_IB_HCA")
                         .with_summary("NCCL uses only one of the two devices of the GB10's port, which halves the "
                                       "bandwidth.")
                         .with_remedies({{Actor::user,
                                          "Give both of the port's interfaces an IP address, and name "
                                          "both devices in NCCL_IB_HCA"}})
                         .given(Circumstance::not_fatal),
                     {bus.line, analysis.first(LogEvent::hca_set)});
    } else if (bus.gbps < min_healthy_share * gb10::port_ceiling_gbps()) {
        analysis.add(
            low("The bandwidth is below the 22 to 24 GB/s that two GB10s should reach. Likely causes, in order: both "
                "interfaces in one subnet; an RDMA MTU of 1024; small messages."),
            {bus.line});
    }
}

// If the port's rate is unknown, report only a rate that would be low for typical ports.
void compare_with_port(LogAnalysis& analysis, const Rate& rate, double usual_port_gbps) {
    const auto* port = analysis.with_smallest(LogEvent::port_rate);
    if (rate.line == nullptr || rate.gbps >= min_share_of_port * (port != nullptr ? port->number : usual_port_gbps)) {
        return;
    }
    if (port != nullptr) {
        analysis.add(
            low("The bandwidth is far below the port's rate. Likely causes, in order: a narrow PCIe link; a GPU far "
                "from its adapter; ACS; congestion."),
            {rate.line, port});
    } else {
        analysis.add(
            low(fmt::format("The rate is {}. The log shows neither the ports' rate nor the PCIe links, so the rate "
                            "cannot be judged, but it is low for ports of {:.0f} Gb/s.",
                            rate_text(rate.gbps), usual_port_gbps))
                .with_remedies({{Actor::user, "Add the output of ibstat to the log, or measure against the ceiling",
                                 "peermem-check transfer HOST"}})
                .given(Circumstance::undetermined),
            {rate.line});
    }
}

}  // namespace

void check_link_rates(LogAnalysis& analysis) {
    if (analysis.is_gb10()) {
        read_gb10_link(analysis);
        return;
    }
    analysis.add_if_seen(
        harmless("slot power", "The slot only advertises a low limit, and healthy machines log this too."),
        analysis.first(LogEvent::slot_power));
    compare_with_port(analysis, link_rate(analysis), 100);
}

void check_collective_rates(LogAnalysis& analysis) {
    const Rate bus = collective_rate(analysis);
    if (analysis.is_gb10() && bus.line != nullptr) {
        read_gb10_collective(analysis, bus);
    } else {
        compare_with_port(analysis, bus, 400);
    }
}

}  // namespace peermem

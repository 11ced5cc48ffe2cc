// The rates that perftest and nccl-tests print. A log seldom shows the ceiling, so only clear cases count.

#include "explain/prefix.hpp"
#include "explain/rules/log_analysis.hpp"
#include "rules/transfer/rates.hpp"
#include "topology/gb10.hpp"

namespace peermem {
namespace {

const LogMatch* slowest_table(const LogAnalysis& analysis) {
    const LogMatch* slowest = nullptr;
    for (const auto& [occurrence, table] : analysis.log().of(LogEvent::perftest_table).first_by_key) {
        if (table.number > 0 && (slowest == nullptr || table.number < slowest->number)) {
            slowest = &table;
        }
    }
    return slowest;
}

const LogMatch* late_probe(const LogAnalysis& analysis) {
    for (const auto& [occurrence, line] : analysis.log().of(LogEvent::slot_power).first_by_key) {
        if (gb10::is_late_probe(uptime_in(line.before()).value_or(0))) {
            return &line;
        }
    }
    return nullptr;
}

// The average over a sweep from small sizes says nothing about the link.
const LogMatch* bus_rate(const LogAnalysis& analysis) {
    constexpr double large = 64 << 20;
    const auto* smallest = analysis.first(LogEvent::smallest_size);
    return (smallest == nullptr || smallest->number >= large) && analysis.largest(LogEvent::bus_rate) > 0 &&
                   analysis.largest(LogEvent::nodes) != 1 && analysis.largest(LogEvent::ranks) != 1
               ? analysis.first(LogEvent::bus_rate)
               : nullptr;
}

void add_low(LogAnalysis& analysis, const std::string& summary, LogAnalysis::Quotes quotes) {
    analysis.add(Finding(Id::bandwidth_low, "rate").with_summary(summary).with_remedies({remedy::test_two_nodes()}),
                 quotes);
}

void read_gb10_rates(LogAnalysis& analysis) {
    const auto* table = slowest_table(analysis);
    const auto* bus = bus_rate(analysis);
    const double raw = table != nullptr ? table->number : 0;
    const double collective = bus != nullptr ? 8 * bus->number : 0;
    const double gb10_half = gb10::half_ceiling_gbps();
    const bool is_raw_healthy = raw >= 0.75 * gb10_half;
    const bool is_capped = gb10::is_capped_rate(raw);
    if (is_capped || (late_probe(analysis) != nullptr && table == nullptr && collective < gb10_half / 2)) {
        analysis.add(Finding(Id::gb10_nic_tx_capped, "ConnectX-7").given(Circumstance::causes_failure, is_capped),
                     {table, bus, late_probe(analysis)});
        return;
    }
    analysis.add_if_seen(harmless("27W", "Every GB10 logs it, even at full bandwidth."),
                         analysis.first(LogEvent::slot_power));
    if (table != nullptr && !is_raw_healthy) {
        add_low(analysis,
                "The bandwidth is below the 110 Gb/s that one RDMA device of a GB10 should reach. At half of that, its "
                "PCIe link has two lanes instead of four.",
                {table});
    } else if (collective > 0 && collective < gb10_half / 2) {
        add_low(analysis,
                is_raw_healthy ? "RDMA reaches its full bandwidth, and only NCCL is slow. Likely causes, in order: TCP "
                                 "instead of RDMA; a network plug-in; a development build of NCCL."
                               : "The bandwidth is far below the 22 to 24 GB/s that two GB10s should reach. Likely "
                                 "causes, in order: the 13 Gb/s cap after a cable was plugged in; TCP instead of RDMA.",
                {bus, table});
    } else if (collective > 0 && collective < min_healthy_share * gb10::port_ceiling_gbps()) {
        const bool uses_one =
            analysis.has(LogEvent::nccl) && !analysis.has(LogEvent::two_adapters) && collective < 1.05 * gb10_half;
        if (uses_one) {
            analysis.add(Finding(Id::hca_selection_wrong, "NCCL_IB_HCA")
                             .with_summary("NCCL uses only one of the two devices of the GB10's port, which halves the "
                                           "bandwidth.")
                             .with_remedies({{Actor::user,
                                              "Give both of the port's interfaces an IP address, and name "
                                              "both devices in NCCL_IB_HCA"}})
                             .given(Circumstance::not_fatal),
                         {bus, analysis.first(LogEvent::hca_set)});
        } else {
            add_low(
                analysis,
                "The bandwidth is below the 22 to 24 GB/s that two GB10s should reach. Likely causes, in order: both "
                "interfaces in one subnet; an RDMA MTU of 1024; small messages.",
                {bus});
        }
    }
}

}  // namespace

void check_rate_events(LogAnalysis& analysis) {
    if (analysis.has(LogEvent::gb10)) {
        read_gb10_rates(analysis);
        return;
    }
    analysis.add_if_seen(
        harmless("slot power", "The slot only advertises a low limit, and healthy machines log it too."),
        analysis.first(LogEvent::slot_power));
    const auto* table = slowest_table(analysis);
    const auto* port = analysis.has(LogEvent::port_rate)
                           ? &analysis.log().of(LogEvent::port_rate).first_by_key.begin()->second
                           : nullptr;
    // One queue pair may not fill a port, so the bar is lower than for our own transfer.
    if (table != nullptr && port != nullptr && table->number < 0.6 * port->number) {
        add_low(analysis,
                "The bandwidth is far below the port's rate. Likely causes, in order: a narrow PCIe link; a GPU far "
                "from its adapter; ACS; congestion.",
                {table, port});
    }
}

}  // namespace peermem

// The rates that perftest and nccl-tests print. A log seldom shows the ceiling, so only clear cases count.

#include "explain/prefix.hpp"
#include "explain/rules/log_analysis.hpp"
#include "rules/transfer/rates.hpp"

namespace peermem {
namespace {

// One PCIe half of a GB10's port, and both, in Gb/s.
constexpr double gb10_half = 113;
constexpr double gb10_port = 196;

const LogMatch* slowest_table(const LogAnalysis& analysis) {
    const LogMatch* slowest = nullptr;
    for (const auto& [occurrence, table] : analysis.log().of(LogEvent::perftest_table).first_by_key) {
        if (table.numbers[0] > 0 && (slowest == nullptr || table.numbers[0] < slowest->numbers[0])) {
            slowest = &table;
        }
    }
    return slowest;
}

const LogMatch* late_probe(const LogAnalysis& analysis) {
    constexpr double well_after_boot = 120;
    for (const auto& [occurrence, line] : analysis.log().of(LogEvent::slot_power).first_by_key) {
        if (uptime_in(line.before()) > well_after_boot) {
            return &line;
        }
    }
    return nullptr;
}

// The average over a sweep from small sizes says nothing about the link.
const LogMatch* bus_rate(const LogAnalysis& analysis) {
    constexpr double large = 64 << 20;
    const auto* smallest = analysis.first(LogEvent::smallest_size);
    return (smallest == nullptr || smallest->numbers[0] >= large) && analysis.largest(LogEvent::bus_rate) > 0 &&
                   analysis.largest(LogEvent::nodes) != 1 && analysis.largest(LogEvent::ranks) != 1
               ? analysis.first(LogEvent::bus_rate)
               : nullptr;
}

void add_low(LogAnalysis& analysis, const std::string& summary, LogAnalysis::Quotes quotes) {
    analysis.add(
        {Id::bandwidth_low,
         Severity::warning,
         "rate",
         summary,
         {},
         {{Actor::user, "this measures each direction and path against its ceiling", "peermem-check transfer HOST"}}},
        quotes);
}

void read_gb10_rates(LogAnalysis& analysis) {
    const auto* table = slowest_table(analysis);
    const auto* bus = bus_rate(analysis);
    const double raw = table != nullptr ? table->numbers[0] : 0;
    const double collective = bus != nullptr ? 8 * bus->numbers[0] : 0;
    const bool is_raw_healthy = raw >= 0.75 * gb10_half;
    const bool is_capped = raw >= 10 && raw <= 16;
    if (is_capped || (late_probe(analysis) != nullptr && table == nullptr && collective < gb10_half / 2)) {
        analysis.add({Id::gb10_nic_tx_capped,
                      is_capped ? Severity::error : Severity::warning,
                      "ConnectX-7",
                      "a GB10 sends at only about 13 Gb/s after its adapter was probed again, as when a cable is "
                      "plugged in while it runs",
                      {},
                      {{Actor::administrator,
                        "reboot with the cables in place; if it stays, update and unplug the power for a minute",
                        "sudo reboot"}}},
                     {table, bus, late_probe(analysis)});
        return;
    }
    analysis.add_harmless("27W", "every GB10 logs it, also at its full rate", analysis.first(LogEvent::slot_power));
    if (table != nullptr && !is_raw_healthy) {
        add_low(analysis,
                "one device of a GB10 should give about 110 Gb/s. At half of that, its PCIe link has two lanes in "
                "place of four",
                {table});
    } else if (collective > 0 && collective < gb10_half / 2) {
        add_low(analysis,
                is_raw_healthy ? "raw RDMA is healthy and only NCCL is slow. Suspect in this order: TCP in place of "
                                 "RDMA, a network plug-in, a development build"
                               : "two GB10s should give 22 to 24 GB/s. Suspect in this order: the 13 Gb/s cap after a "
                                 "cable was plugged in, TCP in place of RDMA",
                {bus, table});
    } else if (collective > 0 && collective < min_healthy_share * gb10_port) {
        const bool uses_one =
            analysis.has(LogEvent::nccl) && !analysis.has(LogEvent::two_adapters) && collective < 1.05 * gb10_half;
        if (uses_one) {
            analysis.add(
                {Id::hca_selection_wrong,
                 Severity::warning,
                 "NCCL_IB_HCA",
                 "NCCL uses one half of the GB10's port, which gives half of its rate",
                 {},
                 {{Actor::user, "give both of its interfaces an address, and name both devices in NCCL_IB_HCA"}}},
                {bus, analysis.first(LogEvent::hca_set)});
        } else {
            add_low(analysis,
                    "two GB10s should give 22 to 24 GB/s. Suspect in this order: both interfaces in one subnet, an "
                    "RDMA MTU of 1024, small messages",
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
    analysis.add_harmless("slot power", "the slot only states a low figure; healthy machines log it too",
                          analysis.first(LogEvent::slot_power));
    const auto* table = slowest_table(analysis);
    const auto* port = analysis.has(LogEvent::port_rate)
                           ? &analysis.log().of(LogEvent::port_rate).first_by_key.begin()->second
                           : nullptr;
    // One queue pair may not fill a port, so the bar is lower than for our own transfer.
    if (table != nullptr && port != nullptr && table->numbers[0] < 0.6 * port->numbers[0]) {
        add_low(analysis,
                "the rate is far below the port's. Suspect in this order: a narrow PCIe link, GPU and adapter far "
                "apart, ACS, congestion",
                {table, port});
    }
}

}  // namespace peermem

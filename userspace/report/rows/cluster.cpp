#include <algorithm>
#include <set>

#include "report/rows/rows.hpp"

namespace peermem {
namespace {

double median(std::vector<double> values) {
    std::ranges::sort(values);
    return values.empty() ? 0 : values[values.size() / 2];
}

void add_medians(ClusterRows& rows) {
    std::vector<std::vector<double>> out(rows.columns.size());
    std::vector<std::vector<double>> in(rows.columns.size());
    for (const auto& node : rows.nodes) {
        for (const auto& rail : node.rails) {
            if (rail.rates.tried) {
                out[rail.column].push_back(rail.rates.out);
                in[rail.column].push_back(rail.rates.in);
            }
        }
    }
    for (size_t i = 0; i < rows.columns.size(); ++i) {
        rows.columns[i].second = {.out = median(out[i]), .in = median(in[i]), .tried = !out[i].empty()};
    }
}

std::vector<HostRow> host_rows(const std::vector<Member>& members, const Findings& findings) {
    std::set<std::string> faulty;
    for (const auto& finding : findings) {
        if (finding.is_error()) {
            faulty.insert(finding.hosts.begin(), finding.hosts.end());
        }
    }
    return mapped(members, [&](const Member& member) {
        return HostRow{.host = member.host(), .has_fault = faulty.contains(member.host()), .ports = member.profiles};
    });
}

void fill_cluster_rows(ClusterRows& rows, const ClusterRun& run, const Findings& findings) {
    const auto hosts = host_rows(run.members, findings);
    rows.rounds = run.rounds;
    rows.transfers = run.measurements.size();
    const auto rates = rate_matrix(run);
    // By port, and by the number of earlier rails on it, since several GPUs can share one port.
    std::map<std::pair<std::string, size_t>, size_t> column_of;
    for (uint32_t rank = 0; rank < run.members.size(); ++rank) {
        const Member& member = run.members[rank];
        NodeRow node{hosts[rank], rank, member.path};
        node.has_fault |= std::ranges::count(run.location.faults, rank, &Fault::node) > 0;
        std::map<std::string, size_t> uses;
        const auto expected_gbps = fair_shares(member.limits);
        for (size_t rail = 0; rail < member.rails.size(); ++rail) {
            const DeviceRef& device = member.rails[rail].device;
            const std::string name = device.port == 1 ? device.nic : device.label();
            const auto [column, is_new] = column_of.emplace(std::pair(name, uses[name]++), column_of.size());
            if (is_new) {
                rows.columns.emplace_back(name, RailRates());
            }
            node.rails.push_back({device, rates[rank][rail], expected_gbps[rail], column->second});
        }
        if (!node.host.empty()) {
            rows.nodes.push_back(std::move(node));
        }
    }
    add_medians(rows);
    for (const auto& measured : run.measurements) {
        if (!why_not_judged(measured.rate).empty()) {
            ++rows.unjudged[measured.rate];
        }
    }
    for (const auto& fault : run.location.faults) {
        const Member& member = run.members[fault.node];
        rows.faults.push_back({.host = member.host(),
                               .nic = fault.rail ? std::optional(member.rails[*fault.rail].device.nic) : std::nullopt,
                               .direction = fault.direction,
                               .symptom = fault.example.symptom});
    }
}

// The range of all transfers, and not of each rail's best.
MeasuredRate rate_of_rails(const std::vector<Measurement>& measurements) {
    MeasuredRate rate;
    std::vector<double> rates;
    for (const auto& measured : measurements) {
        if (measured.is_broken()) {
            return {};
        }
        rates.push_back(measured.gbps);
        rate.add_status(measured.rate);
    }
    rate.figure = rates.empty() ? "" : range_text(rates, "Gb/s") + " per rail";
    return rate;
}

}  // namespace

std::optional<Conclusion> report_on(Report& report, const ClusterRun& run) {
    auto& rows = report.add_section<ClusterRows>();
    fill_cluster_rows(rows, run, report.diagnosis.findings);
    for (const auto& node : rows.nodes) {
        report.host_aliases.emplace_back(node.host, std::string("rank").append(std::to_string(node.rank)));
    }
    const MeasuredRate rate = rate_of_rails(run.measurements);
    if (!is_proved(report.diagnosis.verdict)) {
        return unproven("No error was found, but not every node and rail passed.",
                        {Actor::administrator, "Run the check on a node that did not pass", "sudo peermem-check"}, true,
                        rate);
    }
    const bool is_whole = describe_omissions(report.diagnosis.examination).empty();
    Conclusion conclusion =
        proved(report.diagnosis.verdict, is_whole ? " on every node and rail" : " on the rails that were tested", rate);
    const auto uses_data_direct = [](const Member& member) {
        return std::ranges::any_of(member.rails, [](const Rail& rail) { return rail.device.data_direct; });
    };
    if (std::ranges::any_of(run.members, uses_data_direct)) {
        conclusion.notes.emplace_back(data_direct_note);
    }
    return conclusion;
}

std::optional<Conclusion> report_on(Report& report, const Fleet& fleet) {
    report.add_section<FleetRows>().nodes = host_rows(fleet.members, report.diagnosis.findings);
    for (size_t i = 0; i < fleet.members.size(); ++i) {
        report.host_aliases.emplace_back(fleet.host_names.at(i), fleet.members[i].host());
    }
    return unproven("No error was found on any node, but snapshots cannot prove a transfer.",
                    remedy::test_the_cluster(), true);
}

}  // namespace peermem

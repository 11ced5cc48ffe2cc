#include "cluster/diagnosis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>

#include "os/text.hpp"
#include "rules/transfer/rates.hpp"
#include "rules/transfer/transfers.hpp"

namespace peermem {
namespace {

// More findings of one kind than this are told as one.
constexpr size_t max_listed_separately = 8;

std::string evidence_of(const ClusterRun& run, const Measurement& measured) {
    const std::string what =
        measured.is_broken()
            ? measured.detail
            : rate_text(measured.gbps) +
                  (measured.expected_gbps > 0 ? ", expected " + rate_text(measured.expected_gbps) : "");
    return fmt::format("from {} to {}: {}", run.label(measured.from), run.label(measured.to), what);
}

Finding finding_for(const Measurement& measured, std::string subject, std::vector<std::string> evidence) {
    switch (measured.symptom) {
    case Symptom::wrong_bytes:
        return wrong_bytes(std::move(subject), std::move(evidence));
    case Symptom::unreachable: {
        Finding finding = no_answer_on_the_wire(std::move(subject), std::move(evidence));
        finding.summary = "RDMA packets do not get through";
        return finding;
    }
    case Symptom::slow:
        return {
            measured.expected_gbps > 0 ? Id::bandwidth_low : Id::rates_unequal,
            Severity::warning,
            std::move(subject),
            measured.expected_gbps > 0 ? "the rate is well below what the port and the PCIe links allow"
                                       : "the rate is many times lower than the others'",
            std::move(evidence),
            {{Actor::administrator, "measure it by itself, with its error counters", "peermem-check transfer HOST"}}};
    default:
        return {Id::adapter_failed,  Severity::error,
                std::move(subject),  "the transfer failed at one of its ends",
                std::move(evidence), {{Actor::administrator, "ask that machine for the cause", "sudo peermem-check"}}};
    }
}

Finding finding_for(const ClusterRun& run, const Fault& fault) {
    const Member& member = run.members[fault.node];
    const bool whole_node = !fault.rail || member.rails.size() == 1;
    Finding finding = finding_for(
        fault.example, whole_node ? member.host() : run.label({fault.node, *fault.rail}),
        {evidence_of(run, fault.example), fmt::format("so it went in {}, with partners that pass with others",
                                                      count_text(fault.measurements, "transfer"))});
    if (fault.direction) {
        finding.summary += *fault.direction == Direction::out ? "; only when it sends" : "; only when it receives";
    }
    finding.devices = {member.host()};
    for (uint32_t rail = 0; rail < member.rails.size(); ++rail) {
        if (fault.rail.value_or(rail) == rail) {
            finding.devices.push_back(run.label({fault.node, rail}));
        }
    }
    return finding;
}

bool fails_in_loopback(const ClusterRun& run, NodeRail at) {
    constexpr std::array failures{Id::data_mismatch, Id::p2p_path_blocked, Id::adapter_failed};
    const Member& member = run.members[at.node];
    return std::any_of(member.findings.begin(), member.findings.end(), [&](const Finding& finding) {
        return finding.severity == Severity::error && std::count(failures.begin(), failures.end(), finding.id) > 0 &&
               std::count(finding.devices.begin(), finding.devices.end(), member.rails[at.rail].device.nic) > 0;
    });
}

Findings check_unexplained(const ClusterRun& run) {
    std::map<Symptom, std::vector<const Measurement*>> by_symptom;
    for (const auto& measured : run.location.unexplained) {
        // Where partners are too few to convict an end, its own finding may: the fabric is then no suspect.
        if (!measured.is_broken() || !(fails_in_loopback(run, measured.from) || fails_in_loopback(run, measured.to))) {
            by_symptom[measured.symptom].push_back(&measured);
        }
    }
    Findings findings;
    for (const auto& [symptom, measurements] : by_symptom) {
        std::vector<std::string> evidence;
        for (size_t i = 0; i < std::min(measurements.size(), max_listed_separately); ++i) {
            evidence.push_back(evidence_of(run, *measurements[i]));
        }
        evidence.push_back(
            fmt::format("{} of {} went so, and no one end could be blamed: suspect the switches, "
                        "or what all nodes share",
                        measurements.size(), count_text(run.measurements.size(), "transfer")));
        findings.push_back(finding_for(*measurements[0], "fabric", evidence));
        findings.back().devices = {"fabric"};
    }
    return findings;
}

Findings check_members(const std::vector<Member>& members) {
    using Kind = std::tuple<Id, Severity, std::string, std::string>;
    std::map<Kind, std::vector<std::pair<const Member*, const Finding*>>> by_kind;
    std::vector<HostConfig> config;
    for (const auto& member : members) {
        for (const auto& finding : member.findings) {
            by_kind[{finding.id, finding.severity, finding.subject, finding.summary}].emplace_back(&member, &finding);
        }
        if (!member.config.values.empty()) {
            config.push_back(member.config);
        }
    }
    Findings findings = check_host_differences(config);
    for (const auto& [kind, cases] : by_kind) {
        std::vector<std::string> hosts;
        for (const auto& [member, finding] : cases) {
            hosts.push_back(member->host());
            if (cases.size() <= max_listed_separately) {
                append(findings, on_host(member->host(), {*finding}));
            }
        }
        if (cases.size() > max_listed_separately) {
            append(findings, on_host(fmt::format("{} nodes", cases.size()), {*cases[0].second}));
            findings.back().evidence.push_back("on " + some_of(hosts));
        }
    }
    return findings;
}

struct UsualPorts {
    std::vector<std::string> labels;
    // More than half of the nodes have that many. Otherwise these are merely the most that any node has.
    bool of_majority = false;
};

UsualPorts usual_ports(const std::vector<Member>& members) {
    std::map<size_t, std::vector<const Member*>> by_count;
    size_t nodes = 0;
    for (const auto& member : members) {
        if (member.ports) {
            by_count[member.ports->size()].push_back(&member);
            ++nodes;
        }
    }
    UsualPorts usual;
    for (const auto& [count, matching] : by_count) {
        if (!usual.of_majority) {
            usual = {matching[0]->ports.value(), count > 0 && 2 * matching.size() > nodes};
        }
    }
    return usual;
}

// The rounds cannot test what is not there, so a node that lacks a rail would pass on the others.
Findings check_missing_rails(const ClusterRun& run) {
    const auto [usual, of_majority] = usual_ports(run.members);
    Findings findings;
    for (const auto& member : run.members) {
        const bool has_fewer =
            member.ports && member.ports->size() < usual.size() && (of_majority || member.ports->empty());
        if (!has_fewer && member.absent_devices.empty()) {
            continue;
        }
        const auto& ports = member.ports.value();
        Finding finding{
            Id::hardware_missing,
            Severity::error,
            member.host(),
            has_fewer ? "this node has fewer usable RDMA ports than others" : "this node lacks a device that was named",
            {},
            {{Actor::administrator, "on that node, look for an adapter that is gone or a port that is down",
              "sudo peermem-check"}},
            {member.host() + ":nics"}};
        if (has_fewer) {
            finding.evidence = {fmt::format("it has {}; others have {}", ports.empty() ? "none" : join(ports, ", "),
                                            join(usual, ", "))};
        }
        for (const auto& device : member.absent_devices) {
            finding.evidence.push_back("it has no " + device);
        }
        findings.push_back(std::move(finding));
    }
    return findings;
}

Findings check_coverage(const ClusterRun& run) {
    const auto matrix = rate_matrix(run);
    std::vector<std::string> untested;
    for (uint32_t node = 0; node < matrix.size(); ++node) {
        if (matrix[node].empty() && !run.members[node].host().empty()) {
            untested.push_back(run.members[node].host());
        }
        for (uint32_t rail = 0; rail < matrix[node].size(); ++rail) {
            if (!matrix[node][rail].tried) {
                untested.push_back(run.label({node, rail}));
            }
        }
    }
    if (untested.empty()) {
        return {};
    }
    const auto is_a_node = [](const Member& member) { return !member.host().empty(); };
    const bool is_alone = std::count_if(run.members.begin(), run.members.end(), is_a_node) < 2;
    return {{Id::path_unproven,
             Severity::warning,
             "cluster",
             "not every node and rail had a partner and the time to be tested",
             {"untested: " + some_of(untested)},
             {{Actor::user, is_alone ? "start it on two nodes or more"
                                     : "see the other findings about them; leave out unused ports with --nic"}}}};
}

}  // namespace

std::string ClusterRun::label(NodeRail at) const {
    return members[at.node].host() + ":" + members[at.node].rails[at.rail].device.nic;
}

std::vector<std::vector<RailRates>> rate_matrix(const ClusterRun& run) {
    std::vector<std::vector<RailRates>> matrix;
    matrix.reserve(run.members.size());
    for (const auto& member : run.members) {
        matrix.emplace_back(member.rails.size());
    }
    for (const auto& measured : run.measurements) {
        RailRates& sender = matrix[measured.from.node][measured.from.rail];
        RailRates& receiver = matrix[measured.to.node][measured.to.rail];
        sender.out = std::max(sender.out, measured.gbps);
        receiver.in = std::max(receiver.in, measured.gbps);
        sender.tried = receiver.tried = true;
    }
    return matrix;
}

Path path_for_rounds(const Run& loopback) {
    constexpr std::array preferred{Path::dma_buf, Path::peer_memory, Path::pinned_host};
    const CheckOptions& options = loopback.options;
    for (const Path path : preferred) {
        if (options.insists_on(path)) {
            return path;
        }
    }
    if (options.insists_on(Path::host) && !options.requires_gpudirect) {
        return Path::host;
    }
    const auto* found =
        std::find_if(preferred.begin(), preferred.end(), [&](Path path) { return loopback.has_path(path); });
    return found != preferred.end() ? *found : Path::host;
}

std::optional<std::string> device_on_no_node(const ClusterRun& run) {
    std::map<std::string, size_t> lacking;
    size_t nodes = 0;
    for (const auto& member : run.members) {
        // One without any adapter says nothing of what the name should have been.
        nodes += !member.absent_devices.empty() || (member.ports && !member.ports->empty()) ? 1U : 0U;
        for (const auto& device : std::set(member.absent_devices.begin(), member.absent_devices.end())) {
            ++lacking[device];
        }
    }
    const auto found =
        std::find_if(lacking.begin(), lacking.end(), [&](const auto& entry) { return entry.second == nodes; });
    return found == lacking.end() ? std::nullopt : std::optional(found->first);
}

Diagnosis diagnose_cluster(const ClusterRun& run, const Policy& policy) {
    Findings findings;
    if (run.out_of_time) {
        findings.push_back({Id::path_unproven,
                            Severity::warning,
                            "cluster",
                            "the rounds were not finished",
                            {run.problem},
                            {{Actor::user, "run it again with a longer --timeout"}}});
    } else if (!run.problem.empty()) {
        findings.push_back({Id::peer_unreachable,
                            Severity::error,
                            "cluster",
                            "a rank died, hung or is of another version",
                            {run.problem},
                            {{Actor::user, "see the launcher's output for the node, or allow longer with --timeout"}}});
    }
    for (const auto& fault : run.location.faults) {
        findings.push_back(finding_for(run, fault));
    }
    append(findings, check_unexplained(run));
    append(findings, check_members(run.members));
    Findings gaps = check_missing_rails(run);
    append(gaps, check_coverage(run));
    append(findings, gaps);

    Diagnosis diagnosis = diagnose_findings(std::move(findings), policy);
    if (diagnosis.verdict == Verdict::faulty) {
        return diagnosis;
    }
    // An error that is ignored must not turn into a pass.
    const bool all_passed =
        gaps.empty() && run.problem.empty() && !run.measurements.empty() &&
        std::none_of(run.measurements.begin(), run.measurements.end(), std::mem_fn(&Measurement::is_broken));
    Verdict worst = all_passed ? Verdict::gpudirect : Verdict::unproven;
    for (const auto& member : run.members) {
        if (!member.host().empty()) {
            worst = std::max({worst, member.verdict, is_gpudirect(member.path) ? worst : Verdict::host_memory});
        }
    }
    diagnosis.verdict = worst > Verdict::host_memory ? Verdict::unproven : worst;
    diagnosis.exit_code = diagnosis.verdict == Verdict::unproven ? ExitCode::unproven : ExitCode::success;
    return diagnosis;
}

}  // namespace peermem

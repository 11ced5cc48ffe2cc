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

Finding finding_for(const Measurement& measured, const std::string& subject) {
    switch (measured.symptom) {
    case Symptom::wrong_bytes:
        return {Id::data_mismatch, subject};
    case Symptom::unreachable:
        // The two ends agree on the smaller of their MTUs.
        return Finding(Id::roce_unreachable, subject)
            .with_summary("RDMA packets do not get through.")
            .ruling_out(Id::mtu_mismatch);
    case Symptom::slow:
        return Finding(measured.expected_gbps > 0 ? Id::bandwidth_low : Id::rates_unequal, subject)
            .with_remedies({{Actor::administrator, "Measure that link alone, with its error counters",
                             "peermem-check transfer HOST"}});
    default:
        return Finding(Id::adapter_failed, subject)
            .with_summary("A transfer failed at one of its ends.")
            .with_remedies(
                {{Actor::administrator, "Run the check on that node to find the cause", "sudo peermem-check"}});
    }
}

Finding finding_for(const ClusterRun& run, const Fault& fault) {
    const Member& member = run.members[fault.node];
    const bool whole_node = !fault.rail || member.rails.size() == 1;
    Finding finding = finding_for(fault.example, whole_node ? member.host() : run.label({fault.node, *fault.rail}));
    finding.with_evidence(evidence_of(run, fault.example))
        .with_evidence(fmt::format("seen in {}, all with peers that are otherwise healthy",
                                   count_text(fault.measurements, "transfer")));
    if (fault.direction) {
        finding.with_note(*fault.direction == Direction::out ? "It happens only when this node sends."
                                                             : "It happens only when this node receives.");
    }
    finding.scopes.clear();
    for (uint32_t rail = 0; rail < member.rails.size(); ++rail) {
        if (fault.rail.value_or(rail) == rail) {
            finding.scopes.push_back({.host = member.host(), .device = member.rails[rail].device.nic});
        }
    }
    return finding;
}

bool fails_in_loopback(const ClusterRun& run, NodeRail at) {
    constexpr std::array failures{Id::data_mismatch, Id::p2p_path_blocked, Id::adapter_failed};
    const Member& member = run.members[at.node];
    return std::ranges::any_of(member.findings, [&](const Finding& finding) {
        return finding.is_error() && contains(failures, finding.id) &&
               finding.is_about(member.rails[at.rail].device.nic);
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
        Finding& finding = findings.emplace_back(finding_for(*measurements[0], "fabric"));
        finding.with_note("No single node is at fault, so suspect the switches, or something that all nodes share.");
        finding.scopes = {{.host = "fabric", .device = ""}};
        for (size_t i = 0; i < std::min(measurements.size(), max_listed_separately); ++i) {
            finding.with_evidence(evidence_of(run, *measurements[i]));
        }
        finding.with_evidence(
            fmt::format("seen in {} of {}", measurements.size(), count_text(run.measurements.size(), "transfer")));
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
        Finding finding =
            Finding(Id::hardware_missing, member.host())
                .with_summary(has_fewer ? "This node has fewer usable RDMA ports than the other nodes."
                                        : "This node lacks a device that --gpu or --nic names.")
                .with_remedies({{Actor::administrator,
                                 "Run the check on that node to find the missing adapter or the port that is down",
                                 "sudo peermem-check"}});
        finding.scopes = {{.host = member.host(), .device = Scope::all_adapters}};
        if (has_fewer) {
            finding.with_evidence(fmt::format("it has {}; others have {}", ports.empty() ? "none" : join(ports, ", "),
                                              join(usual, ", ")));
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
    const bool is_alone = std::ranges::count_if(run.members, is_a_node) < 2;
    return {Finding(Id::path_unproven, "cluster")
                .with_summary("Some nodes or rails were not tested, for lack of a partner or of time.")
                .with_evidence("not tested: " + some_of(untested))
                .with_remedies({is_alone ? remedy::test_the_cluster()
                                         : Remedy{Actor::user,
                                                  "Fix the other findings about them, or exclude unused "
                                                  "ports with --nic"}})};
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
        if (options.requires_path(path)) {
            return path;
        }
    }
    if (options.requires_path(Path::host) && !options.requires_gpudirect) {
        return Path::host;
    }
    const auto* found = std::ranges::find_if(preferred, [&](Path path) { return loopback.has_path(path); });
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
    const auto found = std::ranges::find_if(lacking, [&](const auto& entry) { return entry.second == nodes; });
    return found == lacking.end() ? std::nullopt : std::optional(found->first);
}

Diagnosis diagnose_cluster(const ClusterRun& run, const Policy& policy) {
    Findings findings;
    if (run.out_of_time) {
        findings.push_back(Finding(Id::path_unproven, "cluster")
                               .with_summary("The time ran out before all rounds had finished.")
                               .with_evidence(run.problem));
    } else if (!run.problem.empty()) {
        findings.push_back(
            Finding(Id::peer_unreachable, "cluster")
                .with_summary("A rank died, hung, or runs another version of peermem-check.")
                .with_evidence(run.problem)
                .with_remedies(
                    {{Actor::user, "Find the node in the launcher's output, or allow more time with --timeout"}})
                .about_all_hosts());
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
    const bool all_passed = gaps.empty() && run.problem.empty() && !run.measurements.empty() &&
                            std::ranges::none_of(run.measurements, &Measurement::is_broken);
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

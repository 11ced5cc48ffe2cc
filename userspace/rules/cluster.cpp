#include "rules/cluster.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "os/text.hpp"
#include "rules/rates.hpp"
#include "rules/transfers.hpp"

namespace peermem {
namespace {

// More findings of one kind than this are told as one.
constexpr size_t most_told_apart = 8;

std::string evidence_of(const ClusterRun& run, const Reading& reading) {
    const std::string what =
        reading.is_broken() ? reading.detail
                            : rate_text(reading.gbps) +
                                  (reading.expected_gbps > 0 ? ", expected " + rate_text(reading.expected_gbps) : "");
    return fmt::format("from {} to {}: {}", run.label(reading.from), run.label(reading.to), what);
}

Finding finding_for(const Reading& reading, std::string subject, std::vector<std::string> evidence) {
    switch (reading.symptom) {
    case Symptom::wrong_bytes:
        return wrong_bytes(std::move(subject), std::move(evidence));
    case Symptom::unreachable: {
        Finding finding = no_answer_on_the_wire(std::move(subject), std::move(evidence));
        finding.summary = "RDMA packets do not get through";
        return finding;
    }
    case Symptom::slow:
        return {
            reading.expected_gbps > 0 ? Id::bandwidth_low : Id::rates_unequal,
            Severity::warning,
            std::move(subject),
            reading.expected_gbps > 0 ? "the rate is well below what the port and the PCIe links allow"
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
        {evidence_of(run, fault.example),
         fmt::format("so it went in {}, with partners that pass with others", count_text(fault.readings, "transfer"))});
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

bool fails_in_loopback(const ClusterRun& run, Endpoint at) {
    constexpr std::array failures{Id::data_mismatch, Id::p2p_path_blocked, Id::adapter_failed};
    const Member& member = run.members[at.node];
    return std::any_of(member.findings.begin(), member.findings.end(), [&](const Finding& finding) {
        return finding.severity == Severity::error && std::count(failures.begin(), failures.end(), finding.id) > 0 &&
               std::count(finding.devices.begin(), finding.devices.end(), member.rails[at.rail].place.nic) > 0;
    });
}

Findings judge_unexplained(const ClusterRun& run) {
    std::map<Symptom, std::vector<const Reading*>> by_symptom;
    for (const auto& reading : run.location.unexplained) {
        // Where partners are too few to convict an end, its own finding may: the fabric is then no suspect.
        if (!reading.is_broken() || !(fails_in_loopback(run, reading.from) || fails_in_loopback(run, reading.to))) {
            by_symptom[reading.symptom].push_back(&reading);
        }
    }
    Findings findings;
    for (const auto& [symptom, readings] : by_symptom) {
        std::vector<std::string> evidence;
        for (size_t i = 0; i < std::min(readings.size(), most_told_apart); ++i) {
            evidence.push_back(evidence_of(run, *readings[i]));
        }
        evidence.push_back(
            fmt::format("{} of {} went so, and no one end could be blamed: suspect the switches, "
                        "or what all nodes share",
                        readings.size(), count_text(run.readings.size(), "transfer")));
        findings.push_back(finding_for(*readings[0], "fabric", evidence));
        findings.back().devices = {"fabric"};
    }
    return findings;
}

Findings judge_members(const std::vector<Member>& members) {
    using Kind = std::tuple<Id, Severity, std::string, std::string>;
    std::map<Kind, std::vector<std::pair<const Member*, const Finding*>>> by_kind;
    std::vector<Traits> traits;
    for (const auto& member : members) {
        for (const auto& finding : member.findings) {
            by_kind[{finding.id, finding.severity, finding.subject, finding.summary}].emplace_back(&member, &finding);
        }
        if (!member.host().empty()) {
            traits.push_back(member.traits);
        }
    }
    Findings findings = judge_likeness(traits);
    for (const auto& [kind, cases] : by_kind) {
        std::vector<std::string> hosts;
        for (const auto& [member, finding] : cases) {
            hosts.push_back(member->host());
            if (cases.size() <= most_told_apart) {
                append(findings, on_host(member->host(), {*finding}));
            }
        }
        if (cases.size() > most_told_apart) {
            append(findings, on_host(fmt::format("{} nodes", cases.size()), {*cases[0].second}));
            findings.back().evidence.push_back("on " + some_of(hosts));
        }
    }
    return findings;
}

Findings judge_coverage(const ClusterRun& run) {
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
    return {{Id::path_unproven,
             Severity::warning,
             "cluster",
             "not every node and rail had a partner and the time to be tested",
             {"untested: " + some_of(untested)},
             {{Actor::user, "start it on two nodes or more, and leave out other ports with --nic"}}}};
}

}  // namespace

std::string ClusterRun::label(Endpoint at) const {
    return members[at.node].host() + ":" + members[at.node].rails[at.rail].place.nic;
}

std::vector<std::vector<RailRates>> rate_matrix(const ClusterRun& run) {
    std::vector<std::vector<RailRates>> matrix;
    matrix.reserve(run.members.size());
    for (const auto& member : run.members) {
        matrix.emplace_back(member.rails.size());
    }
    for (const auto& reading : run.readings) {
        RailRates& sender = matrix[reading.from.node][reading.from.rail];
        RailRates& receiver = matrix[reading.to.node][reading.to.rail];
        sender.out = std::max(sender.out, reading.gbps);
        receiver.in = std::max(receiver.in, reading.gbps);
        sender.tried = receiver.tried = true;
    }
    return matrix;
}

Judgement judge_cluster(const ClusterRun& run, const Policy& policy) {
    Findings findings;
    if (!run.trouble.empty()) {
        findings.push_back({Id::peer_unreachable,
                            Severity::error,
                            "cluster",
                            "a rank died, hung or is of another version",
                            {run.trouble},
                            {{Actor::user, "see the launcher's output for the node, or allow longer with --timeout"}}});
    }
    for (const auto& fault : run.location.faults) {
        findings.push_back(finding_for(run, fault));
    }
    append(findings, judge_unexplained(run));
    append(findings, judge_members(run.members));
    const Findings gaps = judge_coverage(run);
    append(findings, gaps);

    Judgement judgement = judge_without_transfer(std::move(findings), policy);
    if (judgement.verdict == Verdict::faulty) {
        return judgement;
    }
    // An error that is ignored must not turn into a pass.
    const bool all_passed = gaps.empty() && run.trouble.empty() && !run.readings.empty() &&
                            std::none_of(run.readings.begin(), run.readings.end(), std::mem_fn(&Reading::is_broken));
    Verdict worst = all_passed ? Verdict::gpudirect : Verdict::unproven;
    for (const auto& member : run.members) {
        if (!member.host().empty()) {
            worst = std::max({worst, member.verdict, is_gpudirect(member.path) ? worst : Verdict::host_memory});
        }
    }
    judgement.verdict = worst > Verdict::host_memory ? Verdict::unproven : worst;
    judgement.exit_code = judgement.verdict == Verdict::unproven ? ExitCode::unproven : ExitCode::success;
    return judgement;
}

}  // namespace peermem

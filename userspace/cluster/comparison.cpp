#include "cluster/comparison.hpp"

#include <fmt/core.h>

#include <set>

#include "findings/merge.hpp"
#include "os/text.hpp"
#include "rules/health/unexamined.hpp"

namespace peermem {
namespace {

// If more nodes than this have the same finding, it is reported once for all of them.
constexpr size_t max_listed_separately = 8;

struct UsualPorts {
    std::vector<std::string> labels;
    // True if more than half of the nodes have this many ports. Otherwise `labels` is the longest list of any node.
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

using Cases = std::vector<std::pair<std::string, Finding>>;

// Each case is a host and its finding. All the findings are equal.
Findings list_or_summarise(const Cases& cases, Findings (*label_with_host)(const std::string&, Findings)) {
    Findings findings;
    std::vector<std::string> hosts;
    for (const auto& [host, finding] : cases) {
        hosts.push_back(host);
        if (cases.size() <= max_listed_separately) {
            append(findings, label_with_host(host, {finding}));
        }
    }
    if (cases.size() > max_listed_separately) {
        findings = label_with_host(fmt::format("{} nodes", cases.size()), {cases[0].second});
        findings[0].with_evidence("on " + some_of(hosts)).hosts = hosts;
    }
    return findings;
}

// For findings whose subject is the node itself.
Findings of_host(const std::string& host, Findings findings) {
    findings = on_host(host, std::move(findings));
    findings[0].subject = host;
    return findings;
}

Finding lacking_devices(const Member& member, const std::vector<std::string>& usual, bool has_fewer) {
    Finding finding =
        Finding(Id::hardware_missing, "")
            .with_summary(has_fewer ? "This node has fewer usable RDMA ports than the other nodes."
                                    : "This node lacks a device given with --gpu or --nic.")
            .with_remedies({{Actor::administrator,
                             "Run the check on that node to find the missing adapter or the port that is down",
                             "sudo peermem-check"}})
            .about(Scope::Kind::all_adapters);
    if (const auto& ports = member.ports.value(); has_fewer) {
        finding.with_brief(fmt::format("{}, not {}", count_text(ports.size(), "port"), usual.size()))
            .with_evidence(fmt::format("it has {}; others have {}", ports.empty() ? "none" : join(ports, ", "),
                                       join(usual, ", ")));
    }
    for (const auto& device : member.absent_devices) {
        finding.with_evidence("it has no " + device.description());
    }
    return finding;
}

}  // namespace

Member describe_node(std::string host, const Snapshot& snapshot, const CheckOptions& options) {
    Member member{host_config(std::move(host), snapshot)};
    std::set<std::string> ports;
    for (const auto& rail : rails_of(snapshot, options).rails) {
        ports.insert(rail.device.label());
    }
    member.ports.emplace(ports.begin(), ports.end());
    member.absent_devices = absent_devices(snapshot, options);
    member.profiles = rail_profiles(snapshot, options);
    member.unexamined = unexamined(snapshot);
    return member;
}

Findings check_members(const std::vector<Member>& members) {
    using Kind = std::tuple<Id, Severity, std::string, std::string>;
    std::map<Kind, Cases> by_kind;
    std::vector<HostConfig> config;
    auto odd_rails = compare_rails(members);
    for (size_t node = 0; node < members.size(); ++node) {
        const Member& member = members[node];
        Findings own = member.findings;
        // A node may have found the same by comparing its own rails.
        merge_source(own, std::move(odd_rails[node]), Sameness::subject);
        for (const auto& finding : own) {
            by_kind[{finding.id, finding.severity, finding.subject, finding.summary}].emplace_back(member.host(),
                                                                                                   finding);
        }
        if (!member.config.values.empty()) {
            config.push_back(member.config);
        }
    }
    Findings findings = check_host_differences(config);
    for (const auto& [kind, cases] : by_kind) {
        append(findings, list_or_summarise(cases, on_host));
    }
    return findings;
}

// Transfers test only the rails that exist, so without this a node with a missing rail would pass.
Findings check_missing_rails(const std::vector<Member>& members, Majority majority) {
    const auto [usual, of_majority] = usual_ports(members);
    std::map<std::pair<Severity, std::string>, Cases> by_kind;
    for (const auto& member : members) {
        if (!member.ports) {
            continue;
        }
        const bool is_certain = of_majority || member.ports->empty();
        const bool has_fewer =
            member.ports->size() < usual.size() && (is_certain || majority == Majority::not_required);
        if (has_fewer || !member.absent_devices.empty()) {
            const Finding finding = lacking_devices(member, usual, has_fewer)
                                        .given(Circumstance::unconfirmed, !is_certain && member.absent_devices.empty());
            by_kind[{finding.severity, finding.summary}].emplace_back(member.host(), finding);
        }
    }
    Findings findings;
    for (const auto& [kind, cases] : by_kind) {
        append(findings, list_or_summarise(cases, of_host));
    }
    return findings;
}

void check_selection(const std::vector<Member>& members) {
    std::map<std::string, std::set<const Member*>> lacking;
    size_t nodes = 0;
    for (const auto& member : members) {
        // A node without any adapter does not show whether the name is wrong.
        nodes += !member.absent_devices.empty() || (member.ports && !member.ports->empty()) ? 1U : 0U;
        for (const auto& device : member.absent_devices) {
            lacking[device.description()].insert(&member);
        }
    }
    for (const auto& [device, without] : lacking) {
        if (without.size() == nodes) {
            throw Error(ExitCode::usage, "no node has the " + device, "see the names with: peermem-check topo");
        }
    }
}

}  // namespace peermem

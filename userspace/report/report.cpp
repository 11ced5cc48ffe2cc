#include "report/report.hpp"

#include "os/text.hpp"
#include "report/rows/rows.hpp"
#include "rules/health/unexamined.hpp"
#include "rules/modules/build_plan.hpp"

namespace peermem {
namespace {

void add_rows(Report& report, const Statement& statement) {
    report.rows = statement;
}

void add_rows(Report& report, const std::vector<KernelSync>& kernels) {
    report.rows = kernels;
}

void add_rows(Report& report, const CheckDetails& details) {
    report.rows = check_rows(details);
    report.unexamined = unexamined(details.snapshot);
    report.host_aliases = {{details.snapshot.platform.host_name, "this-host"}};
    if (const auto& remote = details.run.remote) {
        report.host_aliases.emplace_back(remote->host, "peer");
        report.host_aliases.emplace_back(remote->snapshot ? remote->snapshot->platform.host_name : "", "peer");
        // It is ssh's own message, which may name any host on the way.
        report.private_evidence = remote->problem;
    }
}

std::vector<std::string> unexamined_on_any(const std::vector<Member>& members) {
    std::vector<std::string> parts;
    for (const auto& member : members) {
        for (const auto& part : member.unexamined) {
            add_once(parts, part);
        }
    }
    return parts;
}

void add_rows(Report& report, const Fleet& fleet) {
    report.rows = FleetRows{host_rows(fleet.members, report.diagnosis.findings)};
    report.unexamined = unexamined_on_any(fleet.members);
    for (size_t i = 0; i < fleet.members.size(); ++i) {
        report.host_aliases.emplace_back(fleet.host_names.at(i), fleet.members[i].host());
    }
}

void add_rows(Report& report, const ClusterRun& run) {
    report.unexamined = unexamined_on_any(run.members);
    for (const auto& node : report.rows.emplace<ClusterRows>(cluster_rows(run, report.diagnosis.findings)).nodes) {
        report.host_aliases.emplace_back(node.host, std::string("rank").append(std::to_string(node.rank)));
    }
}

void add_rows(Report& report, const Topology& topology) {
    auto& machines = report.rows.emplace<std::vector<TopologyRows>>();
    for (const auto& [name, snapshot] : topology.machines) {
        machines.push_back(
            {.file = name,
             .tree = topology.draws_tree ? tree_rows(snapshot, report.diagnosis.findings) : std::vector<TreeRow>(),
             .pairs = pair_rows(snapshot, topology.options)});
    }
}

void add_rows(Report& report, const ModuleTree& tree) {
    SymbolRows rows{.kernel = tree.kernel, .symbols = {}, .clients = {}};
    for (const auto& [name, provider, offer] : needed_symbols(tree)) {
        rows.symbols.push_back({.name = name,
                                .provider = provider != nullptr ? std::optional(provider->name) : std::nullopt,
                                .path = provider != nullptr ? std::optional(provider->path) : std::nullopt,
                                .offer = offer});
    }
    for (const auto* client : clients_on_disk(tree)) {
        rows.clients.push_back({.path = client->path,
                                .version = client->version,
                                .is_ours = is_ours(tree, *client),
                                .state = assess(tree, *client).compatibility});
    }
    report.rows = std::move(rows);
}

}  // namespace

Report make_report(const CommandResult& result) {
    Report report;
    report.diagnosis = result.diagnosis;
    report.conclusion = conclusion_of(result);
    report.changes = result.changes;
    if (result.nccl) {
        report.nccl = nccl_rows(*result.nccl);
    }
    std::visit([&](const auto& details) { add_rows(report, details); }, result.details);
    if (report.conclusion && report.conclusion->status != Conclusion::Status::fail && report.unexamined &&
        !report.unexamined->empty()) {
        report.conclusion->notes.push_back("These could not be examined: " + join(*report.unexamined, "; ") + ".");
    }
    return report;
}

}  // namespace peermem

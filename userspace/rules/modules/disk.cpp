#include "rules/modules/disk.hpp"

#include <algorithm>

#include "os/text.hpp"
#include "rules/modules/build_plan.hpp"
#include "rules/modules/module_fit.hpp"

namespace peermem {
namespace {

Remedy rebuild(const ModuleTree& tree) {
    if (!tree.has_our_source) {
        return {Actor::administrator, "install our module", "sudo apt install peermem-dkms"};
    }
    return {Actor::administrator, "build our module against what is installed now", "sudo peermem-check sync"};
}

std::optional<Finding> check_client(const ModuleTree& tree, const ModuleFile& client) {
    const auto [compatibility, evidence] = assess(tree, client);
    const auto fault = [&, &lines = evidence](Id id, const char* summary) {
        return Finding{id, Severity::error, client.path, summary, lines, {rebuild(tree)}};
    };
    switch (compatibility) {
    case Compatibility::stub:
        return fault(Id::peermem_stub,
                     "NVIDIA's module is an empty stub, built when no RDMA stack with the peer-memory API was "
                     "installed; loading it can only give \"Invalid argument\"");
    case Compatibility::stale:
        return fault(Id::symbol_version_mismatch,
                     "this module was built against other providers than the installed ones");
    case Compatibility::foreign:
    case Compatibility::damaged:
        return fault(Id::module_unreadable, "this file is not a usable peer-memory module for this kernel");
    case Compatibility::unknown:
        if (client.readability == Readability::denied) {
            return Finding{Id::modules_unseen, Severity::info, client.path,
                           "this module could not be read without root"};
        }
        if (client.import_crcs_unknown) {
            return Finding{Id::modules_unseen, Severity::info, client.path,
                           "this module's symbol versions are in an unknown format; the kernel checks them at loading"};
        }
        return std::nullopt;
    default:
        return std::nullopt;
    }
}

Findings why_ours_is_missing(const ModuleTree& tree) {
    if (Findings obstacles = build_obstacles(tree); !obstacles.empty()) {
        return obstacles;
    }
    if (tree.has_our_source && tree.last_sync && tree.last_sync->state == BuildState::failed) {
        return {build_failed(tree.kernel, *tree.last_sync)};
    }
    if (tree.ours) {
        return {};
    }
    if (!tree.has_our_source) {
        return {source_missing(tree.kernel)};
    }
    return {{Id::peermem_not_built,
             Severity::error,
             tree.kernel,
             "both providers are installed, but our module has not been built for this kernel",
             {},
             {rebuild(tree)}}};
}

Findings check_mlx5(const ModuleTree& tree) {
    auto lines = tree.mlx5 && tree.rdma_provider ? crc_disagreements(*tree.mlx5, *tree.rdma_provider)
                                                 : std::vector<std::string>();
    if (lines.empty()) {
        return {};
    }
    lines.resize(std::min<size_t>(lines.size(), 3));
    return {{Id::symbol_version_mismatch,
             Severity::error,
             tree.mlx5->path,
             "mlx5_ib belongs to another RDMA stack than the one with the peer-memory API",
             lines,
             {{Actor::administrator, "reinstall the OFED kernel package, so that both come from it"}}}};
}

}  // namespace

Finding build_failed(const std::string& kernel, const SyncRecord& record) {
    if (contains(join(record.log, " "), "parse error in symbol dump file")) {
        return {
            Id::dkms_symvers_format,
            Severity::error,
            kernel,
            "the build was given a Module.symvers whose format this kernel's modpost cannot read",
            record.log,
            {{Actor::administrator, "reinstall the kernel's headers, then build again", "sudo peermem-check sync"}}};
    }
    return {Id::dkms_build_failed,
            Severity::error,
            kernel,
            "DKMS could not build our module for this kernel",
            record.log,
            {{Actor::administrator, "mend what the log names, then build again", "sudo peermem-check sync"}}};
}

Finding source_missing(const std::string& kernel) {
    return {Id::peermem_not_built,
            Severity::error,
            kernel,
            "our module is not built, because its source is not installed",
            {},
            {rebuild({})}};
}

Findings check_next_kernel(const ModuleTree& tree) {
    Findings faults = check_disk(tree);
    order_by_cause(faults);
    if (!has_error(faults)) {
        return {};
    }
    Finding& cause = faults[0];
    cause.evidence.insert(cause.evidence.begin(), std::string(name_of(cause.id)) + ": " + cause.summary);
    return {{Id::next_kernel_unready, Severity::warning, tree.kernel,
             "this is the newest installed kernel, and it would boot without a working module", cause.evidence,
             cause.fix}};
}

Findings check_disk(const ModuleTree& tree) {
    Findings findings = check_providers(tree);
    const bool providers_fine = findings.empty();
    const auto clients = clients_on_disk(tree);
    const bool has_candidate = std::any_of(clients.begin(), clients.end(),
                                           [&](const auto* client) { return may_be_compatible(tree, *client); });

    for (const auto* client : clients) {
        auto finding = check_client(tree, *client);
        // A broken file is only the cause while nothing else explains the fault or replaces it.
        if (finding && !may_be_compatible(tree, *client) && (has_candidate || !providers_fine)) {
            const bool worth_fixing = providers_fine && is_ours(tree, *client) && finding->severity == Severity::error;
            finding->severity = worth_fixing ? Severity::warning : Severity::info;
            finding->summary += providers_fine ? "; this does no harm, as another module serves" : "";
            finding->fix.resize(worth_fixing ? 1 : 0, rebuild(tree));
        }
        if (finding) {
            findings.push_back(*std::move(finding));
        }
    }
    if (providers_fine && !has_candidate) {
        append(findings, why_ours_is_missing(tree));
    }
    append(findings, check_mlx5(tree));
    return findings;
}

}  // namespace peermem

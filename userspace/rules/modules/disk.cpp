#include "rules/modules/disk.hpp"

#include <algorithm>

#include "findings/diagnosis.hpp"
#include "os/text.hpp"
#include "rules/modules/build_plan.hpp"
#include "rules/modules/module_fit.hpp"

namespace peermem {
namespace {

Remedy rebuild(const ModuleTree& tree) {
    return tree.has_our_source ? remedy::rebuild_our_module() : remedy::install_our_module();
}

std::optional<Finding> check_client(const ModuleTree& tree, const ModuleFile& client) {
    const Assessment assessment = assess(tree, client);
    const auto fault = [&](Id id) -> Finding {
        return Finding(id, client.path).with_evidence(assessment.evidence).with_remedies({rebuild(tree)});
    };
    switch (assessment.compatibility) {
    case Compatibility::stub:
        return fault(Id::peermem_stub);
    case Compatibility::stale:
        return fault(Id::symbol_version_mismatch);
    case Compatibility::foreign:
    case Compatibility::damaged:
        return fault(Id::module_unreadable);
    case Compatibility::unknown:
        if (client.readability == Readability::denied) {
            return Finding(Id::modules_unseen, client.path);
        }
        if (client.import_crcs_unknown) {
            return Finding(Id::modules_unseen, client.path)
                .with_summary(
                    "This module's symbol versions are in an unknown format. The kernel checks them when "
                    "the module is loaded.");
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
        return {build_failed(tree, *tree.last_sync)};
    }
    if (tree.ours) {
        return {};
    }
    if (!tree.has_our_source) {
        return {source_missing(tree.kernel)};
    }
    return {Finding(Id::peermem_not_built, tree.kernel)
                .with_summary("Our module has not been built for this kernel.")
                .with_remedies({remedy::rebuild_our_module()})};
}

Findings check_mlx5(const ModuleTree& tree) {
    auto lines = tree.mlx5 && tree.rdma_provider ? crc_disagreements(*tree.mlx5, *tree.rdma_provider)
                                                 : std::vector<std::string>();
    if (lines.empty()) {
        return {};
    }
    lines.resize(std::min<size_t>(lines.size(), 3));
    return {
        Finding(Id::symbol_version_mismatch, tree.mlx5->path)
            .with_summary("mlx5_ib belongs to a different RDMA stack from the one with the peer-memory API.")
            .with_evidence(lines)
            .with_remedies({{Actor::administrator, "Reinstall the OFED kernel package, so that both come from it"}})};
}

}  // namespace

Finding build_failed(const ModuleTree& tree, const SyncRecord& record) {
    const std::string log = join(record.log, " ");
    // kmod/probe/compare names this finding.
    if (is_gpu_interface_unknown(tree) && contains(log, name_of(Id::gpu_header_missing))) {
        return gpu_header_missing(tree).with_evidence(record.log.front());
    }
    const bool is_symvers = contains(log, "parse error in symbol dump file");
    return Finding(is_symvers ? Id::dkms_symvers_format : Id::dkms_build_failed, tree.kernel).with_evidence(record.log);
}

Finding source_missing(const std::string& kernel) {
    return Finding(Id::peermem_not_built, kernel)
        .with_summary("Our module is not built, because its source package is not installed.");
}

Findings check_next_kernel(const ModuleTree& tree) {
    Findings faults = check_disk(tree);
    order_by_cause(faults);
    if (!has_error(faults)) {
        return {};
    }
    const Finding& cause = faults[0];
    return {Finding(Id::next_kernel_unready, tree.kernel)
                .with_evidence(std::string(name_of(cause.id)) + ": " + cause.summary)
                .with_evidence(cause.evidence)
                .with_remedies(cause.remedies)
                .about(Scope::Kind::kernel, tree.kernel)};
}

Findings check_disk(const ModuleTree& tree) {
    Findings findings = check_providers(tree);
    const bool providers_fine = findings.empty();
    const auto clients = clients_on_disk(tree);
    const bool has_candidate =
        std::ranges::any_of(clients, [&](const auto* client) { return may_be_compatible(tree, *client); });

    for (const auto* client : clients) {
        auto finding = check_client(tree, *client);
        if (!finding) {
            continue;
        }
        // A broken file is the cause only while nothing else explains the fault or replaces the file.
        if (!may_be_compatible(tree, *client) && (has_candidate || !providers_fine)) {
            if (providers_fine) {
                finding->with_note("This is harmless, because another module is usable.");
            }
            if (providers_fine && is_ours(tree, *client)) {
                finding->given(Circumstance::other_module_serves);
            } else {
                finding->given(Circumstance::unused).with_remedies({});
            }
        }
        findings.push_back(*std::move(finding));
    }
    if (providers_fine && !has_candidate) {
        append(findings, why_ours_is_missing(tree));
    }
    append(findings, check_mlx5(tree));
    return about_kernel(tree.kernel, findings);
}

}  // namespace peermem

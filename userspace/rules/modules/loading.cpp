#include "rules/modules/loading.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "machine/modules/names.hpp"
#include "os/error.hpp"
#include "os/text.hpp"
#include "rules/modules/build_plan.hpp"
#include "rules/modules/disk.hpp"
#include "rules/modules/forbidden.hpp"
#include "rules/modules/module_fit.hpp"

namespace peermem {
namespace {

bool runs_another_build(const Snapshot& snapshot, const std::optional<ModuleFile>& file) {
    const auto* loaded = file ? snapshot.running.find(file->name) : nullptr;
    return loaded != nullptr && !loaded->build_id.empty() && !file->build_id.empty() &&
           loaded->build_id != file->build_id;
}

Finding reload_needed(const Snapshot& snapshot, const ModuleFile& file) {
    const auto describe = [](const auto& module) {
        return (module.version.empty() ? "" : module.version + ", ") + "build " + module.build_id.substr(0, 12);
    };
    return Finding(Id::reload_needed, file.name)
        .with_evidence("running: " + describe(snapshot.running.modules.at(file.name)))
        .with_evidence("on disk: " + describe(file) + ", " + file.path);
}

// mlx5_ib consults a peer-memory client only if it pins memory through the provider's own function.
bool mlx5_bypasses_provider(const Snapshot& snapshot, const ModuleTree& tree) {
    if (snapshot.running.find("mlx5_ib") == nullptr || !tree.rdma_provider) {
        return false;
    }
    const auto* provider = snapshot.running.find(tree.rdma_provider->name);
    const bool unlinked = provider != nullptr && !provider->holders.empty() && !contains(provider->holders, "mlx5_ib");
    const bool never_asks = tree.mlx5 && tree.mlx5->readability == Readability::read &&
                            tree.rdma_provider->exports.contains(symbol::umem_get_peer) &&
                            !tree.mlx5->imports.contains(symbol::umem_get_peer);
    return unlinked || never_asks;
}

Finding key_rejected(const Snapshot& snapshot, const std::string& path) {
    const bool is_signed = std::ranges::any_of(clients_on_disk(snapshot.tree.value()), [&](const auto* client) {
        return client->path == path && client->is_signed;
    });
    Finding finding = Finding(Id::secure_boot_key, path).about(Scope::Kind::module, path);
    if (!is_signed) {
        const Remedy rebuild{Actor::administrator, "Build the module again, so that DKMS signs it",
                             fmt::format("sudo dkms remove peermem/{} --all && sudo peermem-check sync", version)};
        finding.with_summary("The kernel enforces module signatures, and this module is unsigned.");
        finding.remedies.insert(finding.remedies.begin(), {remedy::install_signing_tools(), rebuild});
    }
    return finding;
}

Finding stuck(const ModuleChange& attempt, const std::string& action) {
    return Finding(Id::peermem_deadlock, attempt.path)
        .with_summary(action + " the module did not finish in time.")
        .with_evidence(attempt.kernel_log);
}

std::string kernel_error(const ModuleChange& attempt) {
    return "the kernel returned: " + errno_text(attempt.error_number);
}

Finding refusal(const Snapshot& snapshot, const ModuleChange& attempt) {
    const int error = attempt.error_number;
    const std::string messages = join(attempt.kernel_log, " ");
    if (error == EPERM && contains_any(messages, {"is blacklisted", "is denylisted"})) {
        return forbidden_by({{client_module, BanKind::kernel_parameter, "/proc/cmdline"}}).at(0);
    }
    if (error == EKEYREJECTED || error == ENOKEY || (error == EPERM && snapshot.running.enforces_signatures)) {
        return key_rejected(snapshot, attempt.path);
    }
    if (contains(messages, "duplicate symbol")) {
        return {Id::duplicate_symbol, attempt.path};
    }
    if (contains(messages, "disagrees about version of symbol")) {
        return Finding(Id::symbol_version_mismatch, attempt.path)
            .with_summary(
                "The kernel refused this module, because it was built against different drivers from the running ones.")
            .about(Scope::Kind::module, attempt.path);
    }
    return Finding(Id::peermem_not_loaded, attempt.path)
        .with_summary("The kernel refused to load this module, although its file shows no fault.")
        .with_remedies({{Actor::administrator, "Read the kernel's messages, and check the module's options",
                         "modprobe -c | grep peermem"}})
        .about(Scope::Kind::module, attempt.path);
}

Finding load_failed(const Snapshot& snapshot, const ModuleChange& attempt) {
    if (attempt.timed_out) {
        return stuck(attempt, "Loading");
    }
    return refusal(snapshot, attempt).with_evidence(kernel_error(attempt)).with_evidence(attempt.kernel_log);
}

Finding not_loaded(const Snapshot& snapshot, bool wanted) {
    Finding finding(Id::peermem_not_loaded, client_module);
    if (snapshot.settings.on_hold) {
        return finding
            .with_summary("Our module stays unloaded until a check passes, because its last test did not pass.")
            .with_remedies({{Actor::administrator, "Fix the GPU path, then repeat the test", "sudo peermem-check"}});
    }
    const auto candidates = load_candidates(snapshot);
    if (snapshot.running.enforces_signatures && !candidates.empty() &&
        std::ranges::none_of(candidates, &ModuleFile::is_signed)) {
        return key_rejected(snapshot, candidates[0]->path);
    }
    if (wanted && !snapshot.privileges.may_load_modules) {
        finding.with_summary("No peer-memory module is loaded, and this process is not permitted to load one.")
            .given(Circumstance::permission_missing, snapshot.tree.has_value());
    }
    return finding;
}

}  // namespace

std::vector<const ModuleFile*> load_candidates(const Snapshot& snapshot, const LoadRequest& request) {
    if (!snapshot.tree || snapshot.platform.gb10 || snapshot.running.client() != nullptr) {
        return {};
    }
    const ModuleTree& tree = *snapshot.tree;
    const bool providers_replaced =
        runs_another_build(snapshot, tree.rdma_provider) || runs_another_build(snapshot, tree.gpu_provider);
    auto clients = clients_on_disk(tree);
    std::erase_if(clients, [&](const ModuleFile* client) {
        if (client->readability != Readability::read || !may_be_compatible(tree, *client)) {
            return true;
        }
        if (!request.overrides_bans && !bans_on(snapshot, *client).empty()) {
            return true;
        }
        // Without CRCs, nothing would stop the client from calling an old provider with new structs.
        return providers_replaced && !client->import_crcs_unknown && !client->imports.at(symbol::register_client);
    });
    const auto ours = [&](const ModuleFile* client) { return is_ours(tree, *client); };
    if (request.automatic && snapshot.settings.on_hold) {
        std::erase_if(clients, ours);
    } else if (snapshot.settings.prefer_ours) {
        std::stable_partition(clients.begin(), clients.end(), ours);
    }
    return clients;
}

std::vector<ModuleBan> bans_in_effect(const Snapshot& snapshot) {
    if (!load_candidates(snapshot).empty()) {
        return {};
    }
    const auto usable = load_candidates(snapshot, {.overrides_bans = true});
    return usable.empty() ? bans_on_every_client(snapshot) : bans_on(snapshot, *usable.back());
}

void require_clear_preference(const Snapshot& snapshot, const LoadRequest& request) {
    const auto candidates = load_candidates(snapshot, request);
    const auto ours = [&](const ModuleFile* client) { return is_ours(snapshot.tree.value(), *client); };
    if (!snapshot.settings.problem.empty() && candidates.size() > 1 && std::ranges::any_of(candidates, ours)) {
        throw Error(ExitCode::usage, snapshot.settings.problem, "the only setting is prefer=vendor or prefer=ours");
    }
}

Findings check_running(const Snapshot& snapshot) {
    if (!snapshot.tree) {
        return {};
    }
    const ModuleTree& tree = *snapshot.tree;
    Findings findings;
    for (const auto* file : {&tree.rdma_provider, &tree.gpu_provider, &tree.mlx5}) {
        if (runs_another_build(snapshot, *file)) {
            findings.push_back(reload_needed(snapshot, file->value()));
        }
    }
    if (findings.empty() && mlx5_bypasses_provider(snapshot, tree)) {
        findings.push_back(
            Finding(Id::ib_core_no_peer_api, "mlx5_ib")
                .with_summary("The running mlx5_ib never consults a peer-memory module. It belongs to a different RDMA "
                              "stack from the one with the peer-memory API.")
                .with_evidence("the API is in " + tree.rdma_provider.value().path)
                .with_remedies({{Actor::administrator, "Reinstall the OFED kernel package, then reboot"}})
                .about(Scope::Kind::module, "mlx5_ib"));
    }
    return findings;
}

Findings check_absent_client(const Snapshot& snapshot, const std::vector<ModuleChange>& attempts, bool wanted) {
    if (!snapshot.tree && snapshot.running_has_peer_api == false) {
        return {
            no_peer_api(snapshot.running.release, fmt::format("/proc/kallsyms has no {}", symbol::register_client))};
    }
    Findings findings = snapshot.tree ? check_disk(*snapshot.tree) : Findings();
    append(findings, check_running(snapshot));
    for (const auto& attempt : attempts) {
        findings.push_back(load_failed(snapshot, attempt));
    }
    if (!snapshot.running.modules_seen) {
        findings.push_back(
            Finding(Id::modules_unseen, "/sys/module").with_summary("The list of loaded modules could not be read."));
        return findings;
    }
    if (attempts.empty()) {
        append(findings, forbidden_by(bans_in_effect(snapshot)));
    }
    if (!has_error(findings)) {
        findings.push_back(not_loaded(snapshot, wanted));
    }
    return findings;
}

Finding unload_failed(const Snapshot& snapshot, const ModuleChange& attempt) {
    if (attempt.timed_out) {
        return stuck(attempt, "Unloading");
    }
    const auto* client = snapshot.running.client();
    return Finding(Id::peermem_still_loaded, client_module)
        .with_evidence(client != nullptr && client->references > 0
                           ? "it is still in use by " + count_text(client->references, "registration") +
                                 " of GPU memory"
                           : kernel_error(attempt))
        .given(Circumstance::causes_failure);
}

}  // namespace peermem

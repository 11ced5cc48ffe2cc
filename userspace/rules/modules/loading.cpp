#include "rules/modules/loading.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "machine/modules/names.hpp"
#include "os/error.hpp"
#include "os/text.hpp"
#include "rules/machine/host.hpp"
#include "rules/modules/build_plan.hpp"
#include "rules/modules/disk.hpp"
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
    return {Id::reload_needed,
            Severity::error,
            file.name,
            "this module has been replaced on disk, and the kernel still runs the old one",
            {"running: " + describe(snapshot.running.modules.at(file.name)),
             "on disk: " + describe(file) + ", " + file.path},
            {{Actor::administrator, "reboot, or reload that driver when nothing uses it"}}};
}

// Only a driver that calls the provider's own pinning function ever asks a client.
bool mlx5_bypasses_provider(const Snapshot& snapshot, const ModuleTree& tree) {
    if (snapshot.running.find("mlx5_ib") == nullptr || !tree.rdma_provider) {
        return false;
    }
    const auto* provider = snapshot.running.find(tree.rdma_provider->name);
    const bool unlinked = provider != nullptr && !provider->holders.empty() &&
                          std::count(provider->holders.begin(), provider->holders.end(), "mlx5_ib") == 0;
    const bool never_asks = tree.mlx5 && tree.mlx5->readability == Readability::read &&
                            tree.rdma_provider->exports.contains(symbol::umem_get_peer) &&
                            !tree.mlx5->imports.contains(symbol::umem_get_peer);
    return unlinked || never_asks;
}

Finding key_rejected(const Snapshot& snapshot, const ModuleChange& attempt, std::vector<std::string> evidence) {
    const auto clients = clients_on_disk(snapshot.tree.value());
    const bool is_signed = std::any_of(clients.begin(), clients.end(), [&](const auto* client) {
        return client->path == attempt.path && client->is_signed;
    });
    std::vector<Remedy> fix;
    if (!is_signed) {
        fix.push_back({Actor::administrator, "install the signing tools",
                       snapshot.platform.is_ubuntu ? "sudo apt install shim-signed mokutil"
                                                   : "sudo apt install openssl mokutil"});
        fix.push_back({Actor::administrator, "build the module again, so that DKMS signs it",
                       fmt::format("sudo dkms remove peermem/{} --all && sudo peermem-check sync", version)});
    }
    fix.push_back({Actor::administrator, "enrol the key that DKMS signs with",
                   snapshot.platform.is_ubuntu ? "sudo mokutil --import /var/lib/shim-signed/mok/MOK.der"
                                               : "sudo mokutil --import /var/lib/dkms/mok.pub"});
    fix.push_back({Actor::administrator, "reboot, and choose \"Enroll MOK\" on the console"});
    return {Id::secure_boot_key,
            Severity::error,
            attempt.path,
            is_signed ? "the kernel enforces module signatures, and does not trust this module's key"
                      : "the kernel enforces module signatures, and this module is unsigned",
            std::move(evidence),
            fix};
}

Finding stuck(const ModuleChange& attempt, const std::string& doing) {
    return {Id::peermem_deadlock,
            Severity::error,
            attempt.path,
            doing + " the module did not finish before the deadline",
            attempt.kernel_log,
            {{Actor::administrator, "look for blocked tasks; only a reboot frees them", "sudo dmesg"}}};
}

Finding load_failed(const Snapshot& snapshot, const ModuleChange& attempt) {
    if (attempt.timed_out) {
        return stuck(attempt, "loading");
    }
    auto evidence = attempt.kernel_log;
    evidence.insert(evidence.begin(), "the kernel answered: " + errno_text(attempt.error_number));
    const int error = attempt.error_number;
    if (error == EKEYREJECTED || error == ENOKEY || (error == EPERM && snapshot.running.enforces_signatures)) {
        return key_rejected(snapshot, attempt, evidence);
    }
    if (contains(join(evidence, " "), "duplicate symbol")) {
        return duplicate_symbol(attempt.path, evidence);
    }
    if (contains(join(evidence, " "), "disagrees about version of symbol")) {
        return {Id::symbol_version_mismatch,
                Severity::error,
                attempt.path,
                "the kernel refused this module, because it was built against other providers than the running ones",
                evidence,
                {{Actor::administrator, "build our module against what is installed now", "sudo peermem-check sync"}}};
    }
    return {Id::peermem_not_loaded,
            Severity::error,
            attempt.path,
            "no fault shows in the module's file, yet the kernel refused it",
            evidence,
            {{Actor::administrator, "see the kernel's words above, and the module's options",
              "modprobe -c | grep peermem"}}};
}

Finding held_back() {
    return {Id::peermem_not_loaded,
            Severity::error,
            client_module,
            "the last proof of the GPU path did not pass, so our module stays unloaded until a check passes",
            {},
            {{Actor::administrator, "mend the path, then prove it", "sudo peermem-check"}}};
}

Finding not_loaded(const Snapshot& snapshot, bool wanted) {
    // Then only a permission is missing, which is no fault of the machine.
    const bool forbidden = wanted && !snapshot.privileges.may_load_modules;
    const bool seen = snapshot.tree.has_value();
    if (snapshot.settings.on_hold) {
        return held_back();
    }
    const auto candidates = load_candidates(snapshot);
    if (snapshot.running.enforces_signatures && !candidates.empty() &&
        std::none_of(candidates.begin(), candidates.end(), [](const auto* client) { return client->is_signed; })) {
        return key_rejected(snapshot, {candidates[0]->path}, {});
    }
    return {Id::peermem_not_loaded,
            forbidden && seen ? Severity::warning : Severity::error,
            client_module,
            forbidden ? "no peer-memory module is loaded, and this process may not load one"
                      : "no peer-memory module is loaded, so GPU memory cannot be registered",
            {},
            {{Actor::administrator, seen ? "load it and prove the path" : "on the host, load it and prove the path",
              "sudo peermem-check"}}};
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
        // Without CRCs nothing would stop it from calling an old provider with new structs.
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

void require_clear_preference(const Snapshot& snapshot, const LoadRequest& request) {
    const auto candidates = load_candidates(snapshot, request);
    const auto ours = [&](const ModuleFile* client) { return is_ours(snapshot.tree.value(), *client); };
    if (!snapshot.settings.problem.empty() && candidates.size() > 1 &&
        std::any_of(candidates.begin(), candidates.end(), ours)) {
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
        findings.push_back({Id::ib_core_no_peer_api,
                            Severity::error,
                            "mlx5_ib",
                            "the running mlx5_ib is not the provider's own, and never asks a peer-memory client",
                            {"the API is in " + tree.rdma_provider.value().path},
                            {{Actor::administrator, "reinstall the OFED kernel package, then reboot"}}});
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
            {Id::modules_unseen, Severity::info, "/sys/module", "which modules are loaded could not be seen"});
    } else if (!has_error(findings)) {
        findings.push_back(not_loaded(snapshot, wanted));
    }
    return findings;
}

Finding unload_failed(const Snapshot& snapshot, const ModuleChange& attempt) {
    if (attempt.timed_out) {
        return stuck(attempt, "unloading");
    }
    std::vector<std::string> evidence{"the kernel answered: " + errno_text(attempt.error_number)};
    if (const auto* client = snapshot.running.client(); client != nullptr && client->references > 0) {
        evidence = {"it is still held by " + count_text(client->references, "registration") + " of GPU memory"};
    }
    return {Id::peermem_still_loaded,
            Severity::error,
            client_module,
            "our module could not be unloaded",
            evidence,
            {{Actor::administrator, "once the programs that use GPUDirect have ended", "sudo peermem-check unload"}}};
}

}  // namespace peermem

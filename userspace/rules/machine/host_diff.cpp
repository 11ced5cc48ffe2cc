#include "rules/machine/host_diff.hpp"

#include <algorithm>
#include <set>

#include "machine/modules/names.hpp"
#include "os/text.hpp"
#include "rules/machine/nccl.hpp"
#include "transfer/addressing.hpp"

namespace peermem {
namespace {

constexpr const char* mtu_trait = "RDMA MTU";
constexpr const char* nccl_trait = "NCCL";

std::string listed(const std::set<std::string>& values) {
    return values.empty() ? "none" : join({values.begin(), values.end()}, ",");
}

// Names of devices and interfaces may rightly differ. What chooses the transport may not.
Severity weight_of(const std::string& trait) {
    const bool matters = trait == mtu_trait || trait == nccl_trait ||
                         (trait.starts_with("NCCL_") && !contains_any(trait, {"HCA", "IFNAME", "GID_INDEX"}));
    return matters ? Severity::warning : Severity::info;
}

}  // namespace

std::string some_of(const std::vector<std::string>& names) {
    constexpr size_t most = 8;
    if (names.size() <= most) {
        return join(names, ", ");
    }
    return join({names.begin(), names.begin() + most}, ", ") + " and " + std::to_string(names.size() - most) + " more";
}

Traits traits_of(std::string host, const Snapshot& snapshot, const std::string& tool_version) {
    const auto version_of = [](const LoadedModule* module) { return module != nullptr ? module->version : "none"; };
    std::set<std::string> mtus;
    std::set<std::string> gid_indexes;
    for (const auto& port : job_ports(snapshot, pair_devices(snapshot, {}))) {
        mtus.insert(std::to_string(port.mtu));
        const auto* details = snapshot.devices.find(port);
        if (const auto gid = details != nullptr && details->gids ? choose_gid(*details->gids) : std::nullopt) {
            gid_indexes.insert(std::to_string(gid->index));
        }
    }
    const auto& limit = snapshot.privileges.memlock_limit;
    const auto& nccl = snapshot.job.nccl_versions;
    Traits traits{std::move(host),
                  {{"peermem-check", tool_version},
                   {"kernel", snapshot.running.release},
                   {"GPU driver", version_of(snapshot.running.find(gpu_driver_module))},
                   {"peer-memory module", version_of(snapshot.running.client())},
                   {"GPUs", std::to_string(snapshot.gpus.items.size())},
                   {"ulimit -l", limit ? size_text(*limit) : "unlimited"},
                   {nccl_trait, listed({nccl.begin(), nccl.end()})},
                   {"best GID index", listed(gid_indexes)},
                   {mtu_trait, listed(mtus)}}};
    for (const auto& [name, variable] : snapshot.job.variables) {
        traits.values[name] = variable.value;
    }
    return traits;
}

Findings judge_likeness(const std::vector<Traits>& machines) {
    std::set<std::string> names;
    for (const auto& machine : machines) {
        for (const auto& [name, value] : machine.values) {
            names.insert(name);
        }
    }
    Findings findings;
    for (const auto& name : names) {
        std::map<std::string, std::vector<std::string>> hosts;
        for (const auto& machine : machines) {
            const auto value = machine.values.find(name);
            hosts[value != machine.values.end() ? value->second : "not set"].push_back(machine.host);
        }
        // A machine without a ready port has other findings.
        if (name == mtu_trait) {
            hosts.erase("none");
        }
        if (hosts.size() < 2) {
            continue;
        }
        std::vector<std::pair<std::string, std::vector<std::string>>> rarest_first(hosts.begin(), hosts.end());
        std::stable_sort(rarest_first.begin(), rarest_first.end(),
                         [](const auto& one, const auto& other) { return one.second.size() < other.second.size(); });
        Finding finding{Id::hosts_differ, weight_of(name), name,
                        "the machines differ in this, as a job would see them"};
        for (const auto& [value, those] : rarest_first) {
            finding.evidence.push_back(value + " on " + some_of(those));
        }
        if (name == mtu_trait) {
            finding.id = Id::mtu_mismatch;
            finding.summary = "the machines' RDMA MTUs differ; we use the smallest, but programs that do not ask fail";
            finding.fix = {{Actor::administrator, "give every port and the switches the same MTU, such as 9000"}};
        } else if (finding.severity == Severity::warning) {
            finding.fix = {{Actor::user, "make it equal; a shell that ssh starts for a command skips most of .bashrc"}};
        }
        findings.push_back(std::move(finding));
    }
    return findings;
}

}  // namespace peermem

#include <fmt/core.h>

#include <algorithm>

#include "machine/host/nccl_list.hpp"
#include "os/text.hpp"
#include "rules/rule.hpp"

namespace peermem {
namespace {

std::vector<std::string> socket_interfaces(const Network& network, const std::string& family) {
    const auto is_usable = [&](const InterfaceAddress& entry) {
        return entry.address.is_ipv4() ? family != "AF_INET6" : family != "AF_INET" && !entry.address.is_loopback();
    };
    const auto serves = [&](const Interface& it) { return it.running && std::ranges::any_of(it.addresses, is_usable); };
    return mapped(filtered(network.interfaces, serves), &Interface::name);
}

std::vector<std::string> external_interfaces(const Network& network, const std::string& family) {
    return filtered(socket_interfaces(network, family), std::not_fn(stays_on_this_machine));
}

Finding wrong_interface(const JobSettings& job, const char* variable, const std::vector<std::string>& external) {
    return Finding(Id::socket_ifname_wrong, variable)
        .with_evidence(job.describe(variable))
        .with_evidence("running interfaces with an address: " + join(external, ", "))
        .with_remedies(
            {external.empty()
                 ? Remedy{Actor::user, "Let the library choose the interface", fmt::format("unset {}", variable)}
                 : Remedy{Actor::user, "Name an interface that every node can reach, for example",
                          fmt::format("export {}={}", variable, shell_word(external[0]))}});
}

Findings only_local(const JobSettings& job, const char* variable, const std::vector<std::string>& external) {
    if (external.empty()) {
        return {};
    }
    return {wrong_interface(job, variable, external)
                .with_summary(variable + std::string(" selects an interface that no other machine can reach."))
                .given(Circumstance::not_fatal)};
}

// If nccl.conf names an interface that is down, advise removing the line instead of overriding it in each shell.
Finding no_interface(const Snapshot& snapshot, const char* variable, const NcclList& list,
                     const std::vector<std::string>& external) {
    Finding finding = wrong_interface(snapshot.job, variable, external);
    const auto* setting = snapshot.job.find(variable);
    const auto is_down = [&](const Interface& it) { return !it.running && list.selects(it.name); };
    const auto* down = find_first(snapshot.network.interfaces, is_down);
    if (setting == nullptr || !setting->origin.ends_with(".conf") || down == nullptr) {
        return finding;
    }
    return finding.with_evidence(down->name + " has no link")
        .with_remedies({{setting->origin.starts_with("/etc/") ? Actor::administrator : Actor::user,
                         fmt::format("Remove {} from {}, so that jobs on this machine do not depend on that link",
                                     variable, setting->origin)}});
}

Findings check_nccl(const Snapshot& snapshot) {
    constexpr const char* variable = "NCCL_SOCKET_IFNAME";
    const std::string value = snapshot.job.value(variable);
    // NCCL ignores a value of one letter.
    if (value.size() <= 1) {
        return {};
    }
    const NcclList list(value);
    const std::string family = snapshot.job.value("NCCL_SOCKET_FAMILY");
    const auto selected = filtered(socket_interfaces(snapshot.network, family),
                                   [&](const std::string& name) { return list.selects(name); });
    const auto external = external_interfaces(snapshot.network, family);
    if (selected.empty()) {
        return {no_interface(snapshot, variable, list, external)};
    }
    // NCCL starts on the first match, and the kernel lists lo first.
    const bool is_local = contains(selected, "lo") || std::ranges::all_of(selected, stays_on_this_machine);
    return is_local ? only_local(snapshot.job, variable, external) : Findings();
}

// Without GLOO_SOCKET_IFNAME, Gloo listens on the address of the host name. Debian and Ubuntu make that a loopback
// address by default, and it harms only jobs that use Gloo between machines, so this is no fault of the machine.
Findings check_host_name(const Snapshot& snapshot, const char* variable) {
    auto external = external_interfaces(snapshot.network, "");
    if (!snapshot.job.host_name_is_loopback || external.empty() || ready_ports(snapshot, {}).empty()) {
        return {};
    }
    const NcclList of_nccl(snapshot.job.value("NCCL_SOCKET_IFNAME"));
    std::stable_partition(external.begin(), external.end(),
                          [&](const std::string& name) { return of_nccl.selects(name); });
    return {wrong_interface(snapshot.job, variable, external)
                .with_summary("The host name resolves to a loopback address, so Gloo cannot connect between machines. "
                              "PyTorch jobs such as vLLM use Gloo beside NCCL.")
                .with_evidence("/etc/hosts gives the host name a loopback address")
                .given(Circumstance::undetermined)};
}

// Gloo opens every interface of the list, by its whole name.
Findings check_gloo(const Snapshot& snapshot) {
    constexpr const char* variable = "GLOO_SOCKET_IFNAME";
    const std::string value = snapshot.job.value(variable);
    // PyTorch ignores a value of one letter.
    if (value.size() <= 1) {
        return check_host_name(snapshot, variable);
    }
    const auto external = external_interfaces(snapshot.network, "");
    bool is_local = false;
    for (const auto name : split(value, ',')) {
        const auto* interface = snapshot.network.find(std::string(name));
        if (interface == nullptr || interface->addresses.empty()) {
            return {
                wrong_interface(snapshot.job, variable, external)
                    .with_summary("GLOO_SOCKET_IFNAME names an interface that is missing or has no address. PyTorch "
                                  "then fails to start. Unlike NCCL, Gloo does not match prefixes.")};
        }
        is_local = is_local || stays_on_this_machine(interface->name);
    }
    return is_local ? only_local(snapshot.job, variable, external) : Findings();
}

}  // namespace

Findings check_bootstrap(const Facts& facts) {
    if (!facts.snapshot.network.addresses_known) {
        return {};
    }
    return concatenated({check_nccl(facts.snapshot), check_gloo(facts.snapshot)});
}

}  // namespace peermem

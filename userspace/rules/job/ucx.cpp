#include <algorithm>

#include "os/text.hpp"
#include "rules/job/nccl.hpp"
#include "rules/job/readiness.hpp"

namespace peermem {
namespace {

constexpr const char* tls = "UCX_TLS";
constexpr const char* net_devices = "UCX_NET_DEVICES";

using Names = std::initializer_list<std::string_view>;

// A comma-separated list of exact names. A leading ^ turns it into a list of exclusions.
class AllowList {
public:
    explicit AllowList(const std::string& value) : excludes_(value.starts_with('^')) {
        for (const auto entry : split(std::string_view(value).substr(excludes_ ? 1 : 0), ',')) {
            // A backslash only turns aliases off.
            entries_.emplace_back(entry.substr(entry.starts_with('\\') ? 1 : 0));
        }
    }

    [[nodiscard]] bool allows_all() const { return entries_.empty() || entries_[0] == "all"; }
    // The names that the list explicitly selects.
    [[nodiscard]] std::vector<std::string> wanted() const {
        return allows_all() || excludes_ ? std::vector<std::string>() : entries_;
    }

    // `names` are the aliases of one transport or device.
    [[nodiscard]] bool allows(Names names) const {
        return allows_all() ||
               std::ranges::any_of(names, [&](auto name) { return contains(entries_, name); }) != excludes_;
    }

private:
    bool excludes_;
    std::vector<std::string> entries_;
};

// Each transport with its aliases, from ucp_context.c.
bool allows_rdma(const AllowList& list) {
    return list.allows({"rc_verbs", "rc_v", "rc", "ib"}) || list.allows({"rc_mlx5", "rc_x", "rc", "ib"}) ||
           list.allows({"dc_mlx5", "dc_x", "dc", "ib"}) || list.allows({"ud_verbs", "ud_v", "ud", "ib"}) ||
           list.allows({"ud_mlx5", "ud_x", "ud", "ib"});
}

Finding wrong_setting(const JobSettings& job, const std::string& variable) {
    return Finding(Id::ucx_selection_wrong, variable)
        .with_evidence(job.describe(variable))
        .with_remedies(
            {{Actor::user, "Remove the setting from that file or from the environment", "unset " + variable}});
}

Findings check_transports(const Snapshot& snapshot) {
    const AllowList list(snapshot.job.value(tls));
    if (!allows_rdma(list)) {
        return {wrong_setting(snapshot.job, tls).with_brief("no RDMA transport")};
    }
    if (!list.allows({"cuda_copy", "cuda"}) && !known_gpus(snapshot).empty()) {
        return {wrong_setting(snapshot.job, tls)
                    .with_summary("UCX_TLS leaves out cuda_copy, so UCX does not recognise GPU memory. A program that "
                                  "gives it a GPU buffer fails or crashes.")
                    .with_brief("no cuda_copy")};
    }
    return {};
}

Findings check_devices(const Snapshot& snapshot, const std::vector<Port>& ready) {
    const std::string value = snapshot.job.value(net_devices);
    const AllowList list(value);
    // Ranges such as mlx5_[0-7] are not expanded here.
    if (list.allows_all() || contains(value, "[")) {
        return {};
    }
    const auto is_port = [&](const std::string& entry) {
        return std::ranges::any_of(ready,
                                   [&](const Port& port) { return port.label() == entry || port.device == entry; });
    };
    const auto wanted = list.wanted();
    const auto unknown =
        filtered(wanted, [&](const auto& it) { return !is_port(it) && snapshot.network.find(it) == nullptr; });
    Finding finding = wrong_setting(snapshot.job, net_devices).with_evidence("active: " + labels(ready));
    if (!wanted.empty() && unknown == wanted) {
        return {finding.with_summary("UCX_NET_DEVICES names no active device, so UCX cannot reach another machine.")
                    .with_brief("it names no active device")
                    .given(Circumstance::causes_failure, snapshot.network.addresses_known)};
    }
    if (std::ranges::none_of(ready, [&](const Port& port) { return list.allows({port.label(), port.device}); })) {
        return {finding
                    .with_summary("UCX_NET_DEVICES selects no RDMA port, so UCX sends over TCP. Select a RoCE port by "
                                  "its RDMA device name, not by its network interface.")
                    .with_brief("it selects no RDMA port")};
    }
    if (!unknown.empty()) {
        return {
            finding.with_summary("UCX_NET_DEVICES names devices that are missing or down, so the job gets fewer rails.")
                .with_evidence("no active device matches " + join(unknown, ", "))
                .given(Circumstance::intended, snapshot.platform.is_container())};
    }
    if (std::ranges::any_of(ready, [&](const Port& port) { return contains(wanted, port.device); })) {
        return {finding.with_summary("UCX_NET_DEVICES names a device without its port, which UCX before 1.21 ignores.")
                    .with_remedies({{Actor::user, "Give each device with its port, as in " + ready[0].label()}})};
    }
    return {};
}

}  // namespace

bool ucx_requests_transport(const JobSettings& job, std::string_view transport) {
    return contains(AllowList(job.value(tls)).wanted(), transport);
}

Findings check_ucx(const Facts& facts) {
    const Snapshot& snapshot = facts.snapshot;
    const auto ready = ready_ports(snapshot, {});
    if (ready.empty()) {
        return {};
    }
    Findings findings = concatenated({check_transports(snapshot), check_devices(snapshot, ready)});
    if (snapshot.job.libraries.ucx_has_cuda == false && !known_gpus(snapshot).empty()) {
        const bool is_asked_for =
            std::ranges::any_of(Names{"cuda", "cuda_copy", "cuda_ipc", "gdr_copy"},
                                [&](auto name) { return ucx_requests_transport(snapshot.job, name); });
        findings.push_back(
            Finding(Id::ucx_without_cuda, "UCX")
                .with_evidence("there is no ucx/libuct_cuda.so beside the first libuct.so on the loader's path")
                .with_evidence(is_asked_for ? snapshot.job.describe(tls) : "")
                .given(Circumstance::asked_for, is_asked_for));
    }
    return findings;
}

}  // namespace peermem

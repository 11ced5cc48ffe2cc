#include "rules/transfer/rates.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "os/text.hpp"
#include "rules/transfer/transfers.hpp"
#include "topology/gb10.hpp"

namespace peermem {
namespace {

constexpr double max_pattern_share = 0.7;

bool could_fill_the_link(const Outcome& outcome, const Step& step) {
    constexpr double min_seconds = 0.1;
    return outcome.is_ok() && !step.latency && step.size >= Step().size && outcome.seconds >= min_seconds;
}

// A port or a PCIe link, which several transfers may share.
struct Limit {
    double gbps;
    std::string name;
};
using Limits = std::map<std::string, Limit>;

std::optional<Pair> pair_at(const Snapshot& snapshot, const DeviceRef& device) {
    const auto& ports = snapshot.ports.items;
    const auto& gpus = snapshot.gpus.items;
    const auto port = std::ranges::find_if(ports, [&](const Port& it) { return it.label() == device.label(); });
    const auto gpu = std::ranges::find_if(gpus, [&](const Gpu& it) { return it.address == device.gpu; });
    if (port == ports.end() || nic_of(snapshot, *port).route.empty()) {
        return std::nullopt;
    }
    return make_pair_of(snapshot, gpu != gpus.end() ? *gpu : Gpu(), nic_of(snapshot, *port));
}

// False for a software device.
bool add_limits(Limits& limits, const Snapshot& snapshot, const TransferSpec& spec,
                const std::optional<WireSettings>& wire, bool is_remote) {
    auto pair = pair_at(snapshot, is_remote ? spec.remote.value() : spec.local);
    if (!pair) {
        return false;
    }
    const auto add = [&](const std::string& key, double gbps, const std::string& name) {
        if (gbps > 0) {
            limits[(is_remote ? "remote " : "") + key] = {gbps, name + (is_remote ? " of the remote machine" : "")};
        }
    };
    Nic& nic = pair->nic;
    if (wire) {
        nic.port.value().mtu = wire->mtu;
    }
    // Each port of a GB10 shows as one function on each of two links.
    add(snapshot.platform.gb10 ? std::string("port ") + gb10::physical_port_of(nic.route.back()->address) : nic.label(),
        port_payload_gbps(nic), fmt::format("the {:g} Gb/s port", nic.port_gbps));

    const bool direct = is_gpudirect(spec.path);
    auto hops = direct ? hops_between(snapshot.platform, *pair) : std::vector<Hop>();
    if (!direct || !spec.remote) {
        const auto to_host = hops_along(snapshot.platform, nic.route);
        hops.insert(hops.end(), to_host.begin(), to_host.end());
    }
    for (Hop hop : hops) {
        // A link that trained low must not lower the bar. In a virtual machine its other end is hidden.
        if (hop.best.known() && !snapshot.platform.is_virtual) {
            hop.now = hop.best;
        }
        const std::string& address = hop.device->address.text();
        add(address.substr(0, address.rfind('.')), hop.payload_gbps(), hop.under_load().text() + " at " + address);
    }
    return true;
}

Limits limits_of(const Snapshot& local, const Snapshot* remote, const TransferResult& result) {
    Limits limits;
    const bool known = add_limits(limits, local, result.spec, result.wire, false) &&
                       (remote == nullptr || add_limits(limits, *remote, result.spec, result.wire, true));
    return known ? limits : Limits();
}

bool is_distant(const Snapshot& snapshot, const DeviceRef& device) {
    const auto pair = pair_at(snapshot, device);
    return pair && pair->distance >= Distance::host_bridge;
}

std::string measured(const TransferResult& result) {
    return step_text(result) + ": " + rate_text(result.gbps());
}

Finding bandwidth_low(const Snapshot& local, const Snapshot* remote, const TransferResult& result,
                      const Expectation& wanted) {
    const TransferSpec& spec = result.spec;
    const bool by_design = is_gpudirect(spec.path) && (is_distant(local, spec.local) ||
                                                       (remote != nullptr && is_distant(*remote, spec.remote.value())));
    Finding finding =
        Finding(Id::bandwidth_low, subject_of(spec))
            .with_evidence(measured(result))
            .with_evidence(fmt::format("expected {}, limited by {}", rate_text(wanted.gbps), wanted.limited_by))
            .about(devices_of(spec));
    if (by_design) {
        finding.with_note("That is normal where the GPU and the adapter share no PCIe switch.")
            .given(Circumstance::intended);
    }
    return finding;
}

std::optional<Finding> gb10_capped(const Snapshot& local, const Snapshot* remote, const TransferResult& result) {
    const bool remote_sends = remote != nullptr && result.step.direction == Direction::in;
    if (!(remote_sends ? *remote : local).platform.gb10 || !gb10::is_capped_rate(result.gbps())) {
        return std::nullopt;
    }
    return Finding(Id::gb10_nic_tx_capped, remote_sends ? "the far ConnectX-7" : "ConnectX-7")
        .with_evidence(measured(result))
        .with_remedies({{Actor::administrator, remote_sends ? "Reboot the remote machine with the cables attached"
                                                            : "Reboot this machine with the cables attached"}})
        .about(devices_of(result.spec));
}

std::optional<Finding> rates_unequal(const TransferResult& result, const std::vector<TransferResult>& results) {
    // Beside a shorter run, one retransmission after half a second would make all the difference.
    constexpr double min_seconds = 0.4;
    Step back = result.step;
    back.direction = opposite(back.direction);
    const auto other =
        std::ranges::find_if(results, [&](const auto& it) { return it.spec == result.spec && it.step == back; });
    if (!result.spec.remote || other == results.end() || other->seconds < min_seconds ||
        other->gbps() < outlier_factor * result.gbps()) {
        return std::nullopt;
    }
    return Finding(Id::rates_unequal, subject_of(result.spec))
        .with_summary(result.step.direction == Direction::out
                          ? "This machine sends many times more slowly than it receives."
                          : "This machine receives many times more slowly than it sends.")
        .with_evidence(measured(result))
        .with_evidence(measured(*other))
        .about(devices_of(result.spec));
}

}  // namespace

bool measures_the_link(const Outcome& outcome, const Step& step) {
    return could_fill_the_link(outcome, step) && outcome.pattern_share <= max_pattern_share;
}

bool is_limited_by_verification(const Outcome& outcome, const Step& step) {
    return could_fill_the_link(outcome, step) && outcome.pattern_share > max_pattern_share;
}

std::vector<Expectation> expectations(const Snapshot& local, const Snapshot* remote,
                                      const std::vector<TransferResult>& results) {
    struct Use {
        unsigned connections = 0;
        double gbps = 0;
    };
    const auto key_of = [](const TransferResult& result, const std::string& limit) {
        const auto& [operation, direction, size, latency] = result.step;
        return std::tuple(result.spec.path, result.spec.allocation, operation, direction, size, limit);
    };
    std::map<decltype(key_of({}, "")), Use> uses;
    std::vector<Limits> limits;
    for (const auto& result : results) {
        for (const auto& [key, limit] :
             limits.emplace_back(result.is_ok() ? limits_of(local, remote, result) : Limits())) {
            Use& use = uses[key_of(result, key)];
            use = {use.connections + 1, use.gbps + result.gbps()};
        }
    }
    std::vector<Expectation> all(results.size());
    for (size_t i = 0; i < results.size(); ++i) {
        bool is_full = limits[i].empty();
        for (const auto& [key, limit] : limits[i]) {
            const Use& use = uses[key_of(results[i], key)];
            is_full = is_full || use.gbps >= min_healthy_share * limit.gbps;
            if (const double share = limit.gbps / use.connections; all[i].gbps == 0 || share < all[i].gbps) {
                all[i] = {share,
                          limit.name + (use.connections > 1 ? fmt::format(", shared by {}", use.connections) : "")};
            }
        }
        all[i].is_met = is_full || results[i].gbps() >= min_healthy_share * all[i].gbps;
    }
    return all;
}

std::vector<double> fair_shares(const Snapshot& snapshot, Path path, const std::vector<Rail>& rails) {
    std::vector<Limits> limits(rails.size());
    std::map<std::string, unsigned> users;
    for (size_t i = 0; i < rails.size(); ++i) {
        add_limits(limits[i], snapshot, {path, rails[i].device, rails[i].device}, std::nullopt, false);
        for (const auto& [key, limit] : limits[i]) {
            ++users[key];
        }
    }
    std::vector<double> shares(rails.size());
    for (size_t i = 0; i < rails.size(); ++i) {
        for (const auto& [key, limit] : limits[i]) {
            const double share = limit.gbps / users[key];
            shares[i] = shares[i] == 0 ? share : std::min(shares[i], share);
        }
    }
    return shares;
}

Findings check_rates(const Facts& facts) {
    if (!facts.run.measures) {
        return {};
    }
    const Snapshot& local = facts.snapshot;
    const Snapshot* remote = facts.run.remote_snapshot();
    const auto& results = facts.run.transfers;
    const auto wanted = expectations(local, remote, results);
    Findings findings;
    for (size_t i = 0; i < results.size(); ++i) {
        const TransferResult& result = results[i];
        if (!measures_the_link(result, result.step)) {
            continue;
        }
        if (!wanted[i].is_met) {
            findings.push_back(bandwidth_low(local, remote, result, wanted[i]));
        }
        if (const auto cause = !wanted[i].is_met     ? gb10_capped(local, remote, result)
                               : wanted[i].gbps == 0 ? rates_unequal(result, results)
                                                     : std::nullopt) {
            findings.push_back(*cause);
        }
    }
    return merged(findings);
}

}  // namespace peermem

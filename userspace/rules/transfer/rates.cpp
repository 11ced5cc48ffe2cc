#include "rules/transfer/rates.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "os/text.hpp"
#include "rules/transfer/transfers.hpp"
#include "topology/ceiling.hpp"

namespace peermem {
namespace {

// A port or a PCIe link, which several transfers may share.
struct Limit {
    double gbps;
    std::string name;
};
using Limits = std::map<std::string, Limit>;

std::optional<Pair> pair_at(const Snapshot& snapshot, const DeviceRef& device) {
    const auto& ports = snapshot.ports.items;
    const auto& gpus = snapshot.gpus.items;
    const auto port =
        std::find_if(ports.begin(), ports.end(), [&](const Port& it) { return it.label() == device.label(); });
    const auto gpu = std::find_if(gpus.begin(), gpus.end(), [&](const Gpu& it) { return it.address == device.gpu; });
    if (port == ports.end() || nic_of(snapshot, *port).route.empty()) {
        return std::nullopt;
    }
    return make_pair_of(snapshot, gpu != gpus.end() ? *gpu : Gpu(), nic_of(snapshot, *port));
}

// False for a software device.
bool add_limits(Limits& limits, const Snapshot& snapshot, const TransferResult& result, bool is_remote) {
    auto pair = pair_at(snapshot, is_remote ? result.spec.remote.value() : result.spec.local);
    if (!pair) {
        return false;
    }
    const auto add = [&](const std::string& key, double gbps, const std::string& name) {
        if (gbps > 0) {
            limits[(is_remote ? "far " : "") + key] = {gbps, name + (is_remote ? " of the far machine" : "")};
        }
    };
    Nic& nic = pair->nic;
    if (result.wire) {
        nic.port.value().mtu = result.wire->mtu;
    }
    // Each port of a GB10 shows as one function on each of two links.
    add(snapshot.platform.gb10 ? std::string("port ") + nic.route.back()->address.text().back() : nic.label(),
        port_payload_gbps(nic), fmt::format("the {:g} Gb/s port", nic.port_gbps));

    const bool direct = is_gpudirect(result.spec.path);
    auto hops = direct ? hops_between(snapshot.platform, *pair) : std::vector<Hop>();
    if (!direct || !result.spec.remote) {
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
    const bool known =
        add_limits(limits, local, result, false) && (remote == nullptr || add_limits(limits, *remote, result, true));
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
    return {
        Id::bandwidth_low,
        by_design ? Severity::info : Severity::warning,
        subject_of(spec),
        by_design ? "the rate is below what the links allow, as is usual where GPU and adapter share no PCIe switch"
                  : "the rate is well below what the port and the PCIe links allow",
        {measured(result), fmt::format("expected {}, set by {}", rate_text(wanted.gbps), wanted.limited_by)},
        {{Actor::administrator, "if only GPU memory is slow, see the path between GPU and adapter",
          "sudo peermem-check topo"},
         {Actor::administrator, "if host memory is slow too, look at cable, switch, flow control and other traffic"}},
        devices_of(spec)};
}

std::optional<Finding> gb10_capped(const Snapshot& local, const Snapshot* remote, const TransferResult& result) {
    constexpr double lowest = 10;
    constexpr double highest = 16;
    const bool remote_sends = remote != nullptr && result.step.direction == Direction::in;
    if (!(remote_sends ? *remote : local).platform.gb10 || result.gbps() < lowest || result.gbps() > highest) {
        return std::nullopt;
    }
    return Finding{Id::gb10_nic_tx_capped,
                   Severity::warning,
                   remote_sends ? "the far ConnectX-7" : "ConnectX-7",
                   "this GB10 sends at about 13 Gb/s, as it does after a cable was plugged in while it ran",
                   {measured(result)},
                   {{Actor::administrator, "reboot that machine with the cables in place"}},
                   devices_of(result.spec)};
}

std::optional<Finding> rates_unequal(const TransferResult& result, const std::vector<TransferResult>& results) {
    // Beside a shorter run, one retransmission after half a second would make all the difference.
    constexpr double min_seconds = 0.4;
    Step back = result.step;
    back.direction = opposite(back.direction);
    const auto other = std::find_if(results.begin(), results.end(),
                                    [&](const auto& it) { return it.spec == result.spec && it.step == back; });
    if (!result.spec.remote || other == results.end() || other->seconds < min_seconds ||
        other->gbps() < outlier_factor * result.gbps()) {
        return std::nullopt;
    }
    return Finding{Id::rates_unequal,
                   Severity::warning,
                   subject_of(result.spec),
                   result.step.direction == Direction::out ? "sending from here is many times slower than receiving"
                                                           : "receiving here is many times slower than sending",
                   {measured(result), measured(*other)},
                   {{Actor::administrator, "look for a rate limit on the slow sender, and for losses on the way"}},
                   devices_of(result.spec)};
}

}  // namespace

bool measures_the_link(const Outcome& outcome, const Step& step) {
    constexpr double min_seconds = 0.1;
    constexpr double max_pattern_share = 0.7;
    return outcome.is_ok() && !step.latency && step.size >= Step().size && outcome.seconds >= min_seconds &&
           outcome.pattern_share <= max_pattern_share;
}

std::string rate_text(double gbps) {
    const int digits = gbps >= 10 ? 1 : (gbps >= 0.1 ? 3 : 5);
    return fmt::format("{:.{}f} Gb/s = {:.{}f} GB/s", gbps, digits, gbps / 8, digits + 1);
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

Findings check_rates(const Snapshot& local, const Snapshot* remote, const std::vector<TransferResult>& results) {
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

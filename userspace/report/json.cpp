#include <functional>
#include <nlohmann/json.hpp>

#include "report/report.hpp"
#include "report/topology_text.hpp"
#include "rules/machine/detection.hpp"
#include "rules/machine/nccl.hpp"
#include "rules/modules/build_plan.hpp"
#include "rules/modules/module_fit.hpp"
#include "rules/transfer/rates.hpp"
#include "topology/ceiling.hpp"

namespace peermem {
namespace {

using Json = nlohmann::ordered_json;

constexpr int schema = 1;

template <NamedEnum E>
std::string name(E value) {
    return std::string(name_of(value));
}

template <class Items, class Convert>
Json array_of(const Items& items, Convert convert) {
    Json array = Json::array();
    for (const auto& item : items) {
        array.push_back(convert(item));
    }
    return array;
}

Json finding_json(const Finding& finding) {
    const auto& cause = finding.follows;
    return {{"id", name(finding.id)},
            {"severity", name(finding.severity)},
            {"subject", finding.subject},
            {"summary", finding.summary},
            {"evidence", finding.evidence},
            {"fix", array_of(finding.fix, std::mem_fn(&Remedy::text))},
            {"follows", cause ? Json{{"id", name(cause->id)}, {"subject", cause->subject}} : Json()}};
}

Json device_json(const DeviceRef& device) {
    return {{"gpu", device.gpu ? Json(device.gpu->text()) : Json()}, {"nic", device.nic}, {"port", device.port}};
}

Json transfer_json(const TransferResult& result, const Expectation& expected) {
    const auto& wire = result.wire;
    const auto& times = result.latency;
    Json json = device_json(result.spec.local);
    json.update(Json{
        {"far", result.spec.remote ? device_json(*result.spec.remote) : Json()},
        {"path", name(result.spec.path)},
        {"alloc", name(result.spec.allocation)},
        {"op", name(result.step.operation)},
        {"direction", name(result.step.direction)},
        {"size", result.step.size},
        {"status", name(result.status)},
        {"bytes", result.bytes},
        {"bytes_verified", result.bytes_verified},
        {"verified_by", result.is_ok() ? Json(name(result.verifier)) : Json()},
        {"seconds", result.seconds},
        {"gbps", result.gbps()},
        {"expected_gbps", expected.gbps > 0 ? Json(expected.gbps) : Json()},
        {"latency_us",
         times ? Json{{"p50", times->p50}, {"p99", times->p99}, {"p99.9", times->p999}, {"max", times->max}} : Json()},
        {"route", wire ? Json{{"gid_index", wire->gid_index},
                              {"mtu", wire->mtu},
                              {"pkey", wire->pkey},
                              {"sl", wire->service_level},
                              {"tc", wire->traffic_class}}
                       : Json()},
        {"detail", result.is_ok() ? result.copy_reason : result.detail}});
    if (result.spec.remote) {
        json["far"]["path"] = name(result.spec.remote_end_path());
    }
    return json;
}

Json counters_json(const std::vector<PortCounters>& ports) {
    Json array = Json::array();
    for (const auto& [device, values] : ports) {
        for (const auto& [counter, change] : values) {
            array.push_back({{"nic", device.nic},
                             {"port", device.port},
                             {"name", counter},
                             {"before", change.before},
                             {"after", change.after}});
        }
    }
    return array;
}

Json remote_json(const RemoteMachine& remote) {
    return {{"host", remote.host},
            {"version", remote.snapshot ? Json(remote.version) : Json()},
            {"kernel", remote.snapshot ? Json(remote.snapshot->running.release) : Json()},
            {"counters", counters_json(remote.counters)}};
}

Json gpu_json(const Gpu& gpu) {
    return {{"gpu", gpu.address.text()},
            {"ordinal", gpu.ordinal},
            {"name", gpu.name},
            {"integrated", gpu.integrated},
            {"gpudirect_rdma", gpu.supports_rdma},
            {"dma_buf", gpu.supports_dma_buf}};
}

Json port_json(const Port& port) {
    return {{"nic", port.device},
            {"port", port.number},
            {"state", name(port.state)},
            {"detail", port.detail},
            {"mtu", port.mtu > 0 ? Json(port.mtu) : Json()}};
}

Json pairs_json(const Snapshot& snapshot, const CheckOptions& options) {
    Pairs pairs = pair_devices(snapshot, options);
    std::erase_if(pairs, [&](const Pair& pair) { return !pair.chosen && !snapshot.platform.gb10; });
    return array_of(pairs, [&](const Pair& pair) {
        const Ceiling ceiling = ceiling_of(snapshot.platform, pair);
        return Json{
            {"gpu", pair.gpu.address.text()},
            {"nic", pair.nic.name},
            {"port", pair.nic.port ? Json(pair.nic.port->number) : Json()},
            {"nic_address", pair.nic.route.empty() ? Json() : Json(pair.nic.route.back()->address.text())},
            {"distance", name(pair.distance)},
            {"bridges", array_of(pair.bridges_between(), [](const auto* bridge) { return bridge->address.text(); })},
            {"acs", pair.bridges_between().empty() ? Json() : Json(acs_between(pair))},
            {"expected_gbps", ceiling.gbps > 0 ? Json(std::round(ceiling.gbps)) : Json()},
            {"limited_by", ceiling.limited_by}};
    });
}

Json detection_json(const Detection& detection) {
    return {{"library", detection.library},
            {"since", detection.since.empty() ? Json() : Json(detection.since)},
            {"route", name(detection.route)}};
}

void add(Json& json, const Topology& topology) {
    if (!topology.outcome.empty()) {
        json["outcome"] = topology.outcome;
    }
    json["pairs"] = Json::array();
    for (const auto& machine : topology.machines) {
        for (auto& pair : pairs_json(machine.snapshot, topology.options)) {
            pair["file"] = machine.name.empty() ? Json() : Json(machine.name);
            json["pairs"].push_back(std::move(pair));
        }
    }
}

void add(Json& json, const CheckDetails& details) {
    const auto& [snapshot, run, offline] = details;
    const auto expected = expectations(snapshot, run.remote_snapshot(), run.transfers);
    for (size_t i = 0; i < run.transfers.size(); ++i) {
        json["transfers"].push_back(transfer_json(run.transfers[i], run.measures ? expected[i] : Expectation()));
    }
    if (run.measures) {
        json["counters"] = counters_json(run.counters);
        json["far"] = run.remote ? remote_json(*run.remote) : Json();
    }
    json["loopback"] = !run.transfers.empty() && run.has_loopback();
    json["kernel"] = snapshot.running.release;
    json["module"] = nullptr;
    if (const auto* client = snapshot.running.client()) {
        json["module"] = {{"name", client->name},
                          {"version", client->version},
                          {"ours", client->is_ours()},
                          {"loaded_by_check", run.successful_load() != nullptr},
                          {"unloaded_by_check", run.unload && run.unload->succeeded()},
                          {"counters", client->counters}};
    }
    json["gpus"] = array_of(snapshot.gpus.items, gpu_json);
    json["ports"] = array_of(snapshot.ports.items, port_json);
    json["platform"] = {{"gb10", snapshot.platform.gb10.has_value()},
                        {"virtual_machine", snapshot.platform.is_virtual},
                        {"container", snapshot.platform.is_container}};
    json["pairs"] = pairs_json(snapshot, run.options);
    json["detection"] = array_of(detections(snapshot), detection_json);
    json["nccl_ib_hca"] = hca_value(snapshot, paired_ports(snapshot, pair_devices(snapshot, {})));
}

void add(Json& json, const ClusterRun& run) {
    json["rounds"] = run.rounds;
    json["located"] = array_of(run.location.faults, [&](const Fault& fault) {
        const Member& member = run.members[fault.node];
        return Json{{"host", member.host()},
                    {"nic", fault.rail ? Json(member.rails[*fault.rail].device.nic) : Json()},
                    {"direction", fault.direction ? Json(name(*fault.direction)) : Json()},
                    {"symptom", name(fault.example.symptom)}};
    });
    const auto matrix = rate_matrix(run);
    Json nodes = Json::array();
    for (size_t node = 0; node < matrix.size(); ++node) {
        const Member& member = run.members[node];
        Json rails = Json::array();
        for (size_t rail = 0; rail < matrix[node].size(); ++rail) {
            const RailRates& rates = matrix[node][rail];
            rails.push_back(device_json(member.rails[rail].device));
            rails.back().update(
                Json{{"out_gbps", rates.tried ? Json(rates.out) : Json()},
                     {"in_gbps", rates.tried ? Json(rates.in) : Json()},
                     {"expected_gbps", member.expected_gbps[rail] > 0 ? Json(member.expected_gbps[rail]) : Json()}});
        }
        if (!member.host().empty()) {
            nodes.push_back({{"host", member.host()}, {"rank", node}, {"path", name(member.path)}, {"rails", rails}});
        }
    }
    json["nodes"] = std::move(nodes);
}

void add(Json& json, const ModuleTree& tree) {
    json["kernel"] = tree.kernel;
    json["symbols"] = array_of(needed_symbols(tree), [](const NeededSymbol& symbol) {
        const auto* provider = symbol.provider;
        return Json{{"name", symbol.name},
                    {"provider", provider != nullptr ? Json(provider->name) : Json()},
                    {"path", provider != nullptr ? Json(provider->path) : Json()},
                    {"crc", symbol.offer.crc ? Json(crc_text(symbol.offer.crc)) : Json()},
                    {"gpl_only", symbol.offer.gpl_only}};
    });
    json["modules"] = array_of(clients_on_disk(tree), [&](const ModuleFile* client) {
        return Json{{"path", client->path},
                    {"version", client->version},
                    {"ours", is_ours(tree, *client)},
                    {"state", name(assess(tree, *client).compatibility)}};
    });
}

void add(Json& json, const std::vector<KernelSync>& kernels) {
    json["kernels"] = array_of(kernels, [](const KernelSync& kernel) {
        return Json{{"kernel", kernel.kernel}, {"action", name(kernel.action)}, {"state", name(kernel.state)}};
    });
}

void add(Json& json, const Statement& outcome) {
    json["outcome"] = outcome.text;
}

Json envelope(const Diagnosis& diagnosis) {
    return {{"schema", schema},
            {"verdict", name(diagnosis.verdict)},
            {"findings", array_of(diagnosis.findings, finding_json)},
            {"transfers", Json::array()},
            {"ignored", array_of(diagnosis.ignored, finding_json)}};
}

std::string dump(const Json& json) {
    return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string to_json(const Report& report) {
    Json json = envelope(report.diagnosis);
    std::visit([&](const auto& details) { add(json, details); }, report.details);
    if (report.changes) {
        json["changes"] = array_of(*report.changes, [](const Change& change) {
            return Json{{"description", change.description}, {"done", change.done}};
        });
    }
    return dump(json);
}

std::string to_json(const Error& error) {
    Json json = envelope({});
    json["error"] = {{"cause", error.what()}, {"next", error.next_step()}};
    return dump(json);
}

}  // namespace peermem

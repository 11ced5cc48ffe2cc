#include "os/json.hpp"

#include <cmath>
#include <functional>

#include "report/writers/writers.hpp"

namespace peermem {
namespace {

using Json = json::Value;

constexpr int schema = 1;

template <class Items, class Convert>
Json array_of(const Items& items, Convert convert) {
    Json array = Json::array();
    for (const auto& item : items) {
        array.push_back(convert(item));
    }
    return array;
}

Json null_if_zero(double value) {
    return value > 0 ? Json(value) : Json();
}

Json null_if_empty(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

Json finding_json(const Finding& finding) {
    const auto& cause = finding.follows;
    return {{"id", finding.id},
            {"severity", finding.severity},
            {"subject", finding.subject},
            {"summary", finding.summary},
            {"evidence", finding.evidence},
            {"fix", array_of(finding.remedies, std::mem_fn(&Remedy::text))},
            {"follows", cause ? Json{{"id", cause->id}, {"subject", cause->subject}} : Json()},
            {"hosts", finding.hosts}};
}

Json device_json(const DeviceRef& device) {
    return {{"gpu", device.gpu ? Json(device.gpu->text()) : Json()}, {"nic", device.nic}, {"port", device.port}};
}

Json transfer_json(const TransferRow& result) {
    const auto& wire = result.wire;
    const auto& times = result.latency;
    Json json = device_json(result.spec.local);
    json.update(Json{
        {"far", result.spec.remote ? device_json(*result.spec.remote) : Json()},
        {"path", result.spec.path},
        {"alloc", result.spec.allocation},
        {"op", result.step.operation},
        {"direction", result.step.direction},
        {"size", result.step.size},
        {"status", result.status},
        {"bytes", result.bytes},
        {"bytes_verified", result.bytes_verified},
        {"verified_by", result.is_ok() ? Json(result.verifier) : Json()},
        {"seconds", result.seconds},
        {"gbps", result.gbps()},
        {"expected_gbps", null_if_zero(result.expected_gbps)},
        {"rate", result.rate},
        {"data_direct", result.used_data_direct()},
        {"latency_us",
         times ? Json{{"p50", times->p50}, {"p99", times->p99}, {"p99.9", times->p999}, {"max", times->max}} : Json()},
        {"route", wire ? Json{{"gid_index", wire->gid_index},
                              {"mtu", wire->mtu},
                              {"pkey", wire->pkey},
                              {"sl", wire->service_level},
                              {"tc", wire->traffic_class},
                              {"ece", wire->uses_ece}}
                       : Json()},
        {"detail", result.is_ok() ? result.copy_reason : result.detail}});
    if (result.spec.remote) {
        json["far"]["path"] = result.spec.remote_end_path();
        json["far"]["data_direct"] = result.remote_used_data_direct();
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

Json remote_json(const RemoteRow& remote) {
    return {{"host", remote.host},
            {"version", remote.version},
            {"kernel", remote.kernel},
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

Json port_json(const PortRow& port) {
    return {{"nic", port.device},
            {"port", port.number},
            {"state", port.state},
            {"detail", port.detail},
            {"mtu", port.mtu > 0 ? Json(port.mtu) : Json()},
            {"port_gbps", null_if_zero(port.gbps)},
            {"firmware", null_if_empty(port.firmware)},
            {"errors", port.errors}};
}

Json host_json(const HostRow& node) {
    const auto profile_json = [](const RailProfile& rail) {
        return Json{{"nic", rail.device.nic},
                    {"port", rail.device.port},
                    {"port_gbps", null_if_zero(rail.port_gbps)},
                    {"firmware", null_if_empty(rail.firmware)},
                    {"expected_gbps", null_if_zero(std::round(rail.ceiling_gbps))}};
    };
    return {{"host", node.host}, {"faulty", node.has_fault}, {"ports", array_of(node.ports, profile_json)}};
}

Json pairs_json(const PairRows& rows) {
    Json array = Json::array();
    for (const auto& pair : rows.pairs) {
        if (pair.is_listed) {
            array.push_back({{"gpu", pair.gpu},
                             {"nic", pair.nic},
                             {"port", pair.port},
                             {"nic_address", pair.nic_address},
                             {"data_direct", pair.data_direct},
                             {"distance", pair.distance},
                             {"bridges", pair.bridges},
                             {"acs", pair.acs == AcsOnPath::no_switch ? Json() : Json(pair.acs)},
                             {"expected_gbps", null_if_zero(std::round(pair.expected_gbps))},
                             {"limited_by", pair.limited_by}});
        }
    }
    return array;
}

Json detection_json(const Detection& detection) {
    return {{"library", detection.library}, {"since", null_if_empty(detection.since)}, {"route", detection.route}};
}

Json module_json(const ModuleRow& module) {
    if (!module.client) {
        return {};
    }
    return {{"name", module.client->name},
            {"version", module.client->version},
            {"ours", module.client->is_ours()},
            {"loaded_by_check", module.loaded_by_check},
            {"unloaded_by_check", module.unloaded_by_check},
            {"counters", module.client->counters}};
}

Json rail_json(const RailRow& rail) {
    Json json = device_json(rail.device);
    json["out_gbps"] = rail.rates.tried ? Json(rail.rates.out) : Json();
    json["in_gbps"] = rail.rates.tried ? Json(rail.rates.in) : Json();
    json["expected_gbps"] = null_if_zero(rail.expected_gbps);
    json["data_direct"] = rail.device.data_direct;
    return json;
}

void add(Json& json, const std::vector<TopologyRows>& machines) {
    json["pairs"] = Json::array();
    for (const auto& machine : machines) {
        const Json pairs = pairs_json(machine.pairs);
        for (Json pair : pairs.items()) {
            pair["file"] = null_if_empty(machine.file);
            json["pairs"].push_back(std::move(pair));
        }
    }
}

void add(Json& json, const CheckRows& rows) {
    json["transfers"] = array_of(rows.transfers, transfer_json);
    if (rows.kind == CheckRows::Kind::measurement) {
        json["counters"] = counters_json(rows.counters);
        json["far"] = rows.remote ? remote_json(*rows.remote) : Json();
    }
    json["loopback"] = rows.is_loopback;
    json["kernel"] = rows.kernel;
    json["module"] = module_json(rows.module);
    json["gpus"] = array_of(rows.gpus, gpu_json);
    json["ports"] = array_of(rows.ports, port_json);
    json["platform"] = {{"gb10", rows.platform.gb10.has_value()},
                        {"virtual_machine", rows.platform.is_virtual},
                        {"container", rows.platform.is_container()}};
    json["pairs"] = pairs_json(rows.pairs);
    json["detection"] = array_of(rows.detections, detection_json);
    json["nccl_ib_hca"] = rows.nccl_ib_hca;
    json["set_up"] = rows.ready_features;
}

void add(Json& json, const ClusterRows& rows) {
    json["rates_not_judged"] = Json::object();
    for (const auto& [status, count] : rows.unjudged) {
        json["rates_not_judged"][name_of(status)] = count;
    }
    json["rounds"] = rows.rounds;
    json["located"] = array_of(rows.faults, [](const FaultRow& fault) {
        return Json{{"host", fault.host},
                    {"nic", fault.nic},
                    {"direction", fault.direction ? Json(*fault.direction) : Json()},
                    {"symptom", fault.symptom}};
    });
    json["nodes"] = array_of(rows.nodes, [](const NodeRow& node) {
        Json host = host_json(node);
        host.update(Json{{"rank", node.rank}, {"path", node.path}, {"rails", array_of(node.rails, rail_json)}});
        return host;
    });
}

void add(Json& json, const FleetRows& rows) {
    json["nodes"] = array_of(rows.nodes, host_json);
}

void add(Json& json, const SymbolRows& rows) {
    json["kernel"] = rows.kernel;
    json["symbols"] = array_of(rows.symbols, [](const SymbolRow& symbol) {
        return Json{{"name", symbol.name},
                    {"provider", symbol.provider},
                    {"path", symbol.path},
                    {"crc", symbol.offer.crc ? Json(crc_text(symbol.offer.crc)) : Json()},
                    {"gpl_only", symbol.offer.gpl_only}};
    });
    json["modules"] = array_of(rows.clients, [](const ClientRow& client) {
        return Json{
            {"path", client.path}, {"version", client.version}, {"ours", client.is_ours}, {"state", client.state}};
    });
}

void add(Json& json, const std::vector<KernelSync>& kernels) {
    json["kernels"] = array_of(kernels, [](const KernelSync& kernel) {
        return Json{{"kernel", kernel.kernel}, {"action", kernel.action}, {"state", kernel.state}};
    });
}

void add(Json& json, const Statement& outcome) {
    json["outcome"] = outcome.text;
}

Json nccl_route_json(const NcclRoute& route) {
    return {{"network", null_if_empty(route.network)},
            {"adapters", route.adapters},
            {"gpudirect", route.uses_network() && route.staged_channels == 0},
            {"gpudirect_channels", route.direct_channels},
            {"staged_channels", route.staged_channels},
            {"bootstrap_interface", null_if_empty(route.bootstrap_interface)}};
}

Json collective_json(const CollectiveRate& rate) {
    return {{"collective", rate.collective},
            {"bytes", rate.bytes},
            {"calls", rate.calls},
            {"seconds", rate.seconds},
            {"algbw", rate.algorithm_rate},
            {"busbw", rate.bus_rate},
            {"ceiling", null_if_zero(rate.ceiling)},
            {"rate", rate.is_low ? "low" : (rate.why_not_judged.empty() ? "met" : "not-judged")},
            {"why_not_judged", null_if_empty(rate.why_not_judged)}};
}

Json nccl_json(const NcclRows& rows) {
    const auto node_json = [](const NcclNodeRow& node) {
        return Json{{"host", node.host},
                    {"library", null_if_empty(node.library)},
                    {"version", null_if_empty(node.version)},
                    {"route", nccl_route_json(node.route)}};
    };
    const auto rerun_json = [](const RerunRow& rerun) {
        return Json{{"setting", rerun.setting}, {"outcome", rerun.outcome}};
    };
    return {{"ranks", rows.ranks},
            {"loopback", rows.is_loopback},
            {"outcome", rows.outcome},
            {"route", nccl_route_json(rows.route)},
            {"nodes", array_of(rows.nodes, node_json)},
            {"collectives", array_of(rows.rates, collective_json)},
            {"reruns", array_of(rows.reruns, rerun_json)},
            {"cure", rows.cure},
            {"transfer_verdict", rows.transfer_verdict ? Json(*rows.transfer_verdict) : Json()}};
}

Json envelope(const Diagnosis& diagnosis) {
    return {{"schema", schema},
            {"verdict", diagnosis.verdict},
            {"findings", array_of(diagnosis.findings, finding_json)},
            {"transfers", Json::array()},
            {"ignored", array_of(diagnosis.ignored, finding_json)}};
}

}  // namespace

std::string to_json(const Report& report) {
    Json json = envelope(report.diagnosis);
    std::visit([&](const auto& rows) { add(json, rows); }, report.rows);
    if (const auto* machines = std::get_if<std::vector<TopologyRows>>(&report.rows);
        machines != nullptr && machines->empty()) {
        json["outcome"] = report.conclusion.value().reason;
    }
    if (report.nccl) {
        json["nccl"] = nccl_json(*report.nccl);
    }
    if (report.unexamined) {
        json["not_examined"] = *report.unexamined;
    }
    if (report.changes) {
        json["changes"] = array_of(*report.changes, [](const Change& change) {
            return Json{{"description", change.description}, {"done", change.done}};
        });
    }
    return json::dump(json, 2);
}

std::string to_json(const Error& error) {
    Json json = envelope({});
    json["error"] = {{"cause", error.what()}, {"next", error.next_step()}};
    return json::dump(json, 2);
}

}  // namespace peermem

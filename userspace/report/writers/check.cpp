#include <fmt/core.h>

#include <algorithm>

#include "report/writers/parts.hpp"

namespace peermem {
namespace {

std::string module_text(const ModuleRow& module) {
    if (!module.client) {
        return module.is_known ? "not loaded" : "unknown";
    }
    const LoadedModule& client = *module.client;
    std::string text = client.is_ours() ? client.version : "NVIDIA's " + client.name + " " + client.version;
    if (module.loaded_by_check) {
        text += module.unloaded_by_check ? ", loaded for the test and unloaded again" : ", loaded just now";
    }
    if (const auto& counters = client.counters;
        counters.contains("live_regions") && counters.contains("live_bytes") && counters.contains("failures")) {
        text += fmt::format("; regions in use: {} ({}); failures: {}", counters.at("live_regions"),
                            size_text(counters.at("live_bytes")), counters.at("failures"));
    }
    return text;
}

// As in "dma-buf (2.13 and later); no GPUDirect (older releases)".
std::string detection_text(const std::vector<Detection>& all, const std::string& library) {
    std::vector<std::string> ranges;
    for (const auto& [name, since, route] : all) {
        if (name == library) {
            const char* rest = ranges.empty() ? "all releases" : "older releases";
            ranges.push_back(fmt::format("{} ({})", route == Detected::none ? "no GPUDirect" : name_of(route),
                                         since.empty() ? rest : since + " and later"));
        }
    }
    return join(ranges, "; ");
}

std::string machine_text(const CheckRows& rows, const Page& page) {
    Table table{{"Kernel", rows.kernel.empty() ? "unknown" : rows.kernel}};
    if (rows.platform.gb10) {
        table.push_back({"Platform", "GB10" + (rows.platform.product.empty() ? "" : ", " + rows.platform.product)});
    }
    if (rows.rdma_provider && rows.gpu_provider) {
        table.push_back({"Drivers", "peer-memory API: " + *rows.rdma_provider + "; GPU: " + *rows.gpu_provider});
    }
    table.push_back({"Peer-memory module", module_text(rows.module)});
    std::map<std::string, unsigned> models;
    for (const auto& gpu : rows.gpus) {
        ++models[gpu.name + (gpu.has_gpudirect() ? ", GPUDirect RDMA supported" : ", no GPUDirect RDMA")];
    }
    for (const auto& [model, count] : models) {
        table.push_back({"GPUs", fmt::format("{} x {}", count, model)});
    }
    if (const auto& remote = rows.remote; remote && remote->kernel) {
        table.push_back({"Remote machine", fmt::format("{}; kernel {}; peer-memory module {}", remote->host,
                                                       *remote->kernel, module_text(remote->module))});
    }
    if (!rows.detections.empty()) {
        table.push_back({"NCCL will use", detection_text(rows.detections, "NCCL")});
        table.push_back({"UCX will use", detection_text(rows.detections, "UCX")});
    }
    if (!rows.ready_features.empty()) {
        table.push_back({"Set up, not tested", join(rows.ready_features, ", ")});
    }
    if (rows.gb10_nccl_ib_hca) {
        table.push_back({"Setting for NCCL", "NCCL_IB_HCA=" + shell_word(*rows.gb10_nccl_ib_hca)});
    }
    return page.table(table);
}

std::string cell_of(const ProofRow& proof) {
    if (proof.is_proved) {
        return fmt::format("ok, {} MiB verified", proof.bytes_verified >> 20);
    }
    return proof.status ? std::string(name_of(*proof.status)) : "not tried";
}

// One row for each pair, and one column for each path. Host memory comes last.
std::string proofs_text(const std::vector<ProofRow>& proofs, const Page& page) {
    std::map<Path, size_t> columns;
    for (const auto& proof : proofs) {
        columns[proof.spec.path];
    }
    Table table{{"GPU", "Port"}};
    for (auto& [path, column] : columns) {
        column = table[0].size();
        table[0].emplace_back(path == Path::host ? "host memory" : name_of(path));
    }
    for (const auto& proof : proofs) {
        const DeviceRef& device = proof.spec.local;
        if (proof.spec.path == Path::host && columns.size() > 1) {
            continue;
        }
        const std::string gpu = device.gpu ? device.gpu->text() : "-";
        if (table.back()[0] != gpu || table.back()[1] != device.label()) {
            table.push_back({gpu, device.label()});
            table.back().resize(table[0].size(), "-");
            table.back().back() = cell_of(*std::ranges::find(proofs, proof.control, &ProofRow::spec));
        }
        table.back()[columns[proof.spec.path]] = cell_of(proof);
    }
    return proofs.empty() ? "" : page.matrix(table, 2);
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
        {"completion_status", result.completion_status != 0 ? Json{{"number", result.completion_status},
                                                                   {"name", null_if_empty(result.completion_name)}}
                                                            : Json()},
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

std::string health_metrics(const CheckRows& rows) {
    Metric ready("port_ready", "1 if the port is active and has an address.");
    Metric rate("port_bytes_per_second", "The rate of the port's link.");
    Metric errors("port_errors_total", "The port's counters of lost links and damaged packets.");
    for (const auto& port : rows.ports) {
        ready.set({{"nic", port.label()}}, port.state == PortState::ready ? 1 : 0);
        if (port.gbps > 0 || port.state == PortState::down) {
            rate.set({{"nic", port.label()}}, bytes_per_second(port.gbps));
        }
        for (const auto& [name, count] : port.errors) {
            errors.set({{"nic", port.label()}, {"counter", name}}, static_cast<double>(count));
        }
    }
    Metric pcie("pcie_errors_total", "What AER has counted on the paths of the GPUs and their adapters.");
    for (const auto& [device, counts] : rows.pcie_errors) {
        pcie.set({{"device", device}, {"severity", "correctable"}}, static_cast<double>(counts.correctable))
            .set({{"device", device}, {"severity", "nonfatal"}}, static_cast<double>(counts.nonfatal))
            .set({{"device", device}, {"severity", "fatal"}}, static_cast<double>(counts.fatal));
    }
    return ready.text() + rate.text() + errors.text() + pcie.text();
}

}  // namespace

std::string CheckRows::text(const TextStyle& style) const {
    if (kind == RunKind::measurement) {
        return paragraphs({machine_text(*this, style), measurements_text(*this, style)});
    }
    const bool moves_data = kind >= RunKind::check;
    return paragraphs({machine_text(*this, style), moves_data ? proofs_text(proofs, style) : pairs_text(pairs, style)});
}

void CheckRows::add_to(Json& json) const {
    json["transfers"] = mapped(transfers, transfer_json);
    if (kind == RunKind::measurement) {
        json["counters"] = counters_json(counters);
        json["far"] = remote ? remote_json(*remote) : Json();
    }
    json["loopback"] = is_loopback;
    json["kernel"] = kernel;
    json["module"] = module_json(module);
    json["gpus"] = mapped(gpus, gpu_json);
    json["ports"] = mapped(ports, port_json);
    json["platform"] = {{"gb10", platform.gb10.has_value()},
                        {"virtual_machine", platform.is_virtual},
                        {"container", platform.is_container()}};
    json["pairs"] = mapped(pairs.listed, pair_json);
    json["detection"] = mapped(detections, detection_json);
    json["nccl_ib_hca"] = nccl_ib_hca;
    json["set_up"] = ready_features;
}

std::string CheckRows::metrics() const {
    Metric expected("expected_bytes_per_second", "What the port and the narrowest PCIe link allow.");
    for (const auto& pair : pairs.all) {
        if (pair.expected_gbps > 0) {
            expected.set({{"gpu", pair.gpu}, {"nic", pair.label}}, bytes_per_second(pair.expected_gbps));
        }
    }
    Metric proved("path_proved", "1 if every byte on this path was verified, 0 if it was planned and not proved.");
    for (const auto& proof : proofs) {
        const DeviceRef& device = proof.spec.local;
        proved.set({{"gpu", gpu_label(device)}, {"nic", device.label()}, {"path", name_of(proof.spec.path)}},
                   proof.is_proved ? 1 : 0);
    }
    Metric measured("measured_bytes_per_second", "The verified rate of a transfer.");
    for (const auto& result : transfers) {
        if (const TransferSpec& spec = result.spec; result.is_measurement && !result.step.latency) {
            measured.set({{"gpu", gpu_label(spec.local)},
                          {"nic", spec.local.label()},
                          {"path", name_of(spec.path)},
                          {"alloc", name_of(spec.allocation)},
                          {"op", name_of(result.step.operation)},
                          {"direction", name_of(result.step.direction)},
                          {"size", std::to_string(result.step.size)}},
                         bytes_per_second(result.gbps()));
        }
    }
    return Metric("module_loaded", "1 if a peer-memory module is loaded.")
               .set({}, module.client && !module.unloaded_by_check ? 1 : 0)
               .text() +
           expected.text() + proved.text() + measured.text() + health_metrics(*this);
}

}  // namespace peermem

#include <fmt/core.h>

#include "report/writers/parts.hpp"

namespace peermem {
namespace {

std::string nccl_route_text(const NcclRoute& route) {
    if (!route.uses_network()) {
        return route.network.empty() ? "none was chosen" : route.network + ", with no channel through it";
    }
    const uint64_t channels = route.direct_channels + route.staged_channels;
    const std::string gpudirect = route.direct_channels == 0 ? "no GPUDirect"
                                  : route.staged_channels == 0
                                      ? "GPUDirect"
                                      : fmt::format("GPUDirect on {} of {} channels", route.direct_channels, channels);
    const auto devices = mapped(route.adapters, [&](const std::string& adapter) {
        return adapter + (contains(route.data_direct_adapters, adapter) ? "_dma" : "");
    });
    return fmt::format("{}{}; {}", route.network, devices.empty() ? "" : " through " + join(devices, ", "), gpudirect);
}

// Empty if no channel stays within a node.
std::string nccl_local_route_text(const NcclRoute& route) {
    std::vector<std::string> transports;
    if (route.peer_channels > 0) {
        transports.emplace_back(route.has_nvswitch ? "P2P over NVSwitch"
                                                   : (route.has_nvlink ? "P2P, with NVLink" : "P2P over PCIe"));
    }
    if (route.shared_memory_channels > 0) {
        transports.emplace_back("SHM through host memory");
    }
    return join(transports, "; ");
}

std::string nccl_job_text(const NcclRows& rows, const Page& page) {
    constexpr size_t max_nodes = 4;
    if (rows.ranks == 0) {
        return "";
    }
    const NcclNodeRow& first = rows.nodes.at(0);
    Table table;
    if (!first.version.empty()) {
        table.push_back({"NCCL", first.version + ", " + first.library});
    }
    table.push_back({"Ranks", fmt::format("{} on {}: {}", rows.ranks,
                                          rows.is_loopback ? "one machine, each as a node of its own"
                                                           : count_text(rows.nodes.size(), "machine"),
                                          rows.outcome)});
    const bool differ = std::ranges::any_of(
        rows.nodes, [&](const NcclNodeRow& it) { return nccl_route_text(it.route) != nccl_route_text(first.route); });
    if (differ && rows.nodes.size() <= max_nodes) {
        for (const auto& node : rows.nodes) {
            table.push_back({"Network", "on " + node.host + ": " + nccl_route_text(node.route)});
        }
    } else if (!first.version.empty()) {
        table.push_back({"Network", nccl_route_text(rows.route)});
    }
    if (const std::string local = nccl_local_route_text(rows.route); !local.empty()) {
        table.push_back({"In a node", local});
    }
    if (!rows.mnnvl_outcome.empty()) {
        const auto& rates = rows.mnnvl_rates;
        table.push_back({"MNNVL", rows.mnnvl_outcome +
                                      (rates.empty() ? ""
                                                     : fmt::format(", at {:.2f} GB/s of {} bus bandwidth",
                                                                   rates[0].bus_rate, name_of(rates[0].collective)))});
    }
    if (!rows.route.bootstrap_interface.empty()) {
        table.push_back({"Bootstrap", rows.route.bootstrap_interface});
    }
    return page.table(table);
}

std::string nccl_rates_text(const std::vector<CollectiveRate>& rates, const Page& page) {
    Table table{{"Collective", "Size", "Calls", "Time, ms", "algbw, GB/s", "busbw, GB/s", "Ceiling, GB/s"}};
    Table notes;
    for (const auto& rate : rates) {
        table.push_back(
            {std::string(name_of(rate.collective)), size_text(rate.bytes), std::to_string(rate.calls),
             fmt::format("{:.2f}", rate.seconds * 1e3), fmt::format("{:.2f}", rate.algorithm_rate),
             fmt::format("{:.2f}", rate.bus_rate),
             rate.ceiling > 0 ? fmt::format("{:.2f}{}", rate.ceiling, rate.is_low ? ", not met" : "") : "-"});
        if (!rate.why_not_judged.empty()) {
            add_once(notes, {"Rate not judged", "because " + rate.why_not_judged});
        }
    }
    return rates.empty() ? "" : page.matrix(table, 1) + page.table(notes);
}

std::string nccl_latency_text(const std::vector<CollectiveRate>& rates, const Page& page) {
    Table table{{"Small all-reduce"}, {"Time, us"}};
    for (const auto& rate : rates) {
        table[0].push_back(size_text(rate.bytes));
        table[1].push_back(fmt::format("{:.1f}", rate.seconds * 1e6));
    }
    return rates.empty() ? "" : page.matrix(table, 1);
}

std::string nccl_reruns_text(const NcclRows& rows, const Page& page) {
    Table table{{"Run again with", "Result"}};
    for (const auto& [setting, outcome] : rows.reruns) {
        table.push_back({setting, outcome});
    }
    if (rows.transfer_verdict && !rows.reruns.empty()) {
        table.push_back({"peermem-check transfer instead", std::string(name_of(*rows.transfer_verdict))});
    }
    std::string text = table.size() > 1 ? page.table(table) : "";
    for (const auto& line : rows.workaround) {
        text += (&line == rows.workaround.data() ? "\nWorkaround:\n" : "") + page.command(2, line);
    }
    return text;
}

Json nccl_route_json(const NcclRoute& route) {
    return {{"network", null_if_empty(route.network)},
            {"adapters", route.adapters},
            {"gpudirect", route.uses_network() && route.staged_channels == 0},
            {"gpudirect_channels", route.direct_channels},
            {"staged_channels", route.staged_channels},
            {"data_direct_adapters", route.data_direct_adapters},
            {"nvlink", route.has_nvlink},
            {"p2p_channels", route.peer_channels},
            {"shm_channels", route.shared_memory_channels},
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

Json small_all_reduce_json(const CollectiveRate& rate) {
    return {{"bytes", rate.bytes}, {"calls", rate.calls}, {"microseconds", rate.seconds * 1e6}};
}

}  // namespace

std::string NcclRows::text(const TextStyle& style) const {
    return paragraphs({nccl_job_text(*this, style), nccl_rates_text(rates, style),
                       nccl_latency_text(small_all_reduces, style), nccl_reruns_text(*this, style)});
}

void NcclRows::add_to(Json& json) const {
    const auto node_json = [](const NcclNodeRow& node) {
        return Json{{"host", node.host},
                    {"library", null_if_empty(node.library)},
                    {"version", null_if_empty(node.version)},
                    {"route", nccl_route_json(node.route)}};
    };
    const auto rerun_json = [](const RerunRow& rerun) {
        return Json{{"setting", rerun.setting}, {"outcome", rerun.outcome}};
    };
    json["nccl"] = {{"ranks", ranks},
                    {"loopback", is_loopback},
                    {"outcome", outcome},
                    {"route", nccl_route_json(route)},
                    {"nodes", mapped(nodes, node_json)},
                    {"collectives", mapped(rates, collective_json)},
                    {"small_all_reduces", mapped(small_all_reduces, small_all_reduce_json)},
                    {"mnnvl_outcome", null_if_empty(mnnvl_outcome)},
                    {"mnnvl_collectives", mapped(mnnvl_rates, collective_json)},
                    {"reruns", mapped(reruns, rerun_json)},
                    {"cure", workaround},
                    {"transfer_verdict", transfer_verdict}};
}

std::string NcclRows::metrics() const {
    Metric measured("nccl_bus_bytes_per_second", "The verified bus bandwidth of a collective.");
    Metric expected("nccl_expected_bytes_per_second", "The bus bandwidth that the rails allow.");
    for (const auto& rate : rates) {
        measured.set({{"collective", name_of(rate.collective)}}, bytes_per_second(8 * rate.bus_rate));
        if (rate.ceiling > 0) {
            expected.set({{"collective", name_of(rate.collective)}}, bytes_per_second(8 * rate.ceiling));
        }
    }
    Metric latency("nccl_all_reduce_seconds", "The time of one small, verified all-reduce.");
    for (const auto& rate : small_all_reduces) {
        latency.set({{"bytes", std::to_string(rate.bytes)}}, rate.seconds);
    }
    return measured.text() + expected.text() + latency.text();
}

}  // namespace peermem

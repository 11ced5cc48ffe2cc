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
    return fmt::format("{}{}; {}", route.network,
                       route.adapters.empty() ? "" : " through " + join(route.adapters, ", "), gpudirect);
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

}  // namespace

std::string NcclRows::text(const TextStyle& style) const {
    return paragraphs({nccl_job_text(*this, style), nccl_rates_text(rates, style), nccl_reruns_text(*this, style)});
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
    return measured.text() + expected.text();
}

}  // namespace peermem

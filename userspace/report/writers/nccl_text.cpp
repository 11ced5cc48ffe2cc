#include <fmt/core.h>

#include "os/printable.hpp"
#include "report/writers/text_parts.hpp"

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

std::string nccl_job_text(const NcclRows& rows) {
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
    return aligned(table);
}

std::string nccl_rates_text(const std::vector<CollectiveRate>& rates) {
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
    return rates.empty() ? "" : aligned(table) + aligned(notes);
}

std::string nccl_reruns_text(const NcclRows& rows) {
    Table table{{"Run again with", "Result"}};
    for (const auto& [setting, outcome] : rows.reruns) {
        table.push_back({setting, outcome});
    }
    if (rows.transfer_verdict && !rows.reruns.empty()) {
        table.push_back({"our own transfer instead", std::string(name_of(*rows.transfer_verdict))});
    }
    std::string text = table.size() > 1 ? aligned(table) : "";
    for (const auto& line : rows.cure) {
        text +=
            (&line == rows.cure.data() ? "\nThe smallest change that cures it:\n  " : "  ") + printable(line) + "\n";
    }
    return text;
}

}  // namespace

std::string nccl_text(const NcclRows& rows) {
    return paragraphs({nccl_job_text(rows), nccl_rates_text(rows.rates), nccl_reruns_text(rows)});
}

}  // namespace peermem

#include <fmt/core.h>

#include <cmath>

#include "report/writers/parts.hpp"

namespace peermem {
namespace {

std::string branch_of(const std::vector<bool>& is_last) {
    std::string text;
    for (size_t level = 0; level + 1 < is_last.size(); ++level) {
        text += is_last[level] ? "   " : "|  ";
    }
    return is_last.empty() ? text : text + (is_last.back() ? "`- " : "|- ");
}

std::string ceiling_text(double gbps) {
    return gbps > 0 ? fmt::format("{:.0f} Gb/s", gbps) : "-";
}

std::string tree_text(const std::vector<TreeRow>& tree, const Page& page) {
    Table table;
    for (const auto& row : tree) {
        auto notes = row.notes;
        for (const Id id : row.findings) {
            notes.push_back(fmt::format("<== {}", name_of(id)));
        }
        table.push_back({branch_of(row.is_last) + row.name, row.role, row.link, join(notes, "  ")});
    }
    return page.table(table);
}

}  // namespace

std::string pairs_text(const PairRows& rows, const Page& page) {
    Table table{{"GPU", "Adapter", "Distance", "ACS", "Expected", "Limited by"}};
    for (const auto& pair : rows.listed) {
        table.push_back({pair.gpu, pair.label, rows.is_gb10 ? "-" : std::string(name_of(pair.distance)),
                         std::string(name_of(pair.acs)), ceiling_text(pair.expected_gbps),
                         pair.limited_by +
                             (pair.expected_gbps > 0 && !pair.is_port_rate_known ? "; port rate unknown" : "") +
                             (pair.data_direct ? "; by Data Direct" : "")});
    }
    if (rows.shared_port_gbps) {
        table.push_back(
            {"", "both together", "", "", ceiling_text(*rows.shared_port_gbps), "the port that they share"});
    }
    return table.size() > 1 ? page.table(table) : "";
}

Json pair_json(const PairRow& pair) {
    return {{"gpu", pair.gpu},
            {"nic", pair.nic},
            {"port", pair.port},
            {"nic_address", pair.nic_address},
            {"data_direct", pair.data_direct},
            {"distance", pair.distance},
            {"bridges", pair.bridges},
            {"acs", pair.acs == AcsOnPath::no_switch ? Json() : Json(pair.acs)},
            {"expected_gbps", null_if_zero(std::round(pair.expected_gbps))},
            {"limited_by", pair.limited_by}};
}

std::string TopologyRows::text(const TextStyle& style) const {
    std::vector<std::string> parts;
    for (const auto& [file, tree, pairs] : machines) {
        parts.push_back(machines.size() > 1 ? style.line("", file + ":") : "");
        parts.push_back(tree_text(tree, style));
        parts.push_back(pairs_text(pairs, style));
    }
    return paragraphs(parts);
}

void TopologyRows::add_to(Json& json) const {
    json["pairs"] = Json::array();
    for (const auto& machine : machines) {
        for (const auto& pair : machine.pairs.listed) {
            Json row = pair_json(pair);
            row["file"] = null_if_empty(machine.file);
            json["pairs"].push_back(std::move(row));
        }
    }
}

}  // namespace peermem

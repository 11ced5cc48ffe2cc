#include <fmt/core.h>

#include "report/writers/text_parts.hpp"

namespace peermem {
namespace {

constexpr size_t max_rows = 16;

std::string cell_of(const RailRates& rates) {
    const auto one = [](double gbps) { return gbps > 0 ? fmt::format("{:.3g}", gbps) : "failed"; };
    return rates.tried ? one(rates.out) + " / " + one(rates.in) : "-";
}

}  // namespace

std::string cluster_text(const ClusterRows& rows) {
    constexpr size_t first_rate_column = 2;
    const bool is_large = rows.nodes.size() > max_rows;
    Table table{{"Gb/s out / in", "Path"}};
    std::vector<std::string> medians{"median", ""};
    for (const auto& [port, median] : rows.columns) {
        table[0].push_back(port);
        medians.push_back(cell_of(median));
    }
    for (const auto& node : rows.nodes) {
        if ((!is_large || node.has_fault) && table.size() <= max_rows) {
            std::vector row{node.host, std::string(name_of(node.path))};
            row.resize(medians.size(), "-");
            for (const auto& rail : node.rails) {
                row[first_rate_column + rail.column] = cell_of(rail.rates);
            }
            table.push_back(std::move(row));
        }
    }
    table.push_back(medians);
    const std::string head = fmt::format("{}, {}, {}. Each rate is the best that the port reached with any peer.{}\n",
                                         count_text(rows.nodes.size(), "node"), count_text(rows.rounds, "round"),
                                         count_text(rows.transfers, "transfer"),
                                         is_large ? "\nOnly faulty nodes are shown; --json lists all." : "");
    return paragraphs({head, rows.transfers == 0 ? "" : aligned(table)});
}

}  // namespace peermem

#include "report/cluster_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "os/text.hpp"
#include "report/check_text.hpp"

namespace peermem {
namespace {

constexpr size_t max_rows = 16;

// A column for each port that any node has, so that a node that lacks one has a gap there.
struct Matrix {
    std::vector<std::string> columns;
    std::vector<std::vector<RailRates>> rows;
};

Matrix by_port(const ClusterRun& run) {
    const auto by_rail = rate_matrix(run);
    // With the number of earlier rails on that port, since several GPUs can share one.
    std::map<std::pair<std::string, size_t>, size_t> column_of;
    Matrix matrix;
    for (size_t node = 0; node < run.members.size(); ++node) {
        auto& row = matrix.rows.emplace_back();
        std::map<std::string, size_t> uses;
        for (size_t rail = 0; rail < by_rail[node].size(); ++rail) {
            const DeviceRef& device = run.members[node].rails[rail].device;
            const std::string name = device.port == 1 ? device.nic : device.label();
            const auto [column, is_new] = column_of.emplace(std::pair(name, uses[name]++), column_of.size());
            if (is_new) {
                matrix.columns.push_back(name);
            }
            row.resize(matrix.columns.size());
            row[column->second] = by_rail[node][rail];
        }
    }
    for (auto& row : matrix.rows) {
        row.resize(matrix.columns.size());
    }
    return matrix;
}

std::string cell_of(const RailRates& rates) {
    const auto one = [](double gbps) { return gbps > 0 ? fmt::format("{:.3g}", gbps) : "failed"; };
    return rates.tried ? one(rates.out) + " / " + one(rates.in) : "-";
}

std::vector<std::string> median_row(const Matrix& matrix) {
    std::vector<std::string> row{"median", ""};
    for (size_t rail = 0; rail < matrix.columns.size(); ++rail) {
        const auto median = [&](double RailRates::*direction) {
            std::vector<double> rates;
            for (const auto& node : matrix.rows) {
                if (node[rail].tried) {
                    rates.push_back(node[rail].*direction);
                }
            }
            std::sort(rates.begin(), rates.end());
            return rates.empty() ? -1 : rates[rates.size() / 2];
        };
        row.push_back(cell_of({median(&RailRates::out), median(&RailRates::in), median(&RailRates::in) >= 0}));
    }
    return row;
}

}  // namespace

std::string cluster_summary(const ClusterRun& run) {
    const Matrix matrix = by_port(run);
    std::set<uint32_t> shown;
    Table table{{"Gb/s out / in", "Path"}};
    table[0].insert(table[0].end(), matrix.columns.begin(), matrix.columns.end());
    for (uint32_t node = 0; node < run.members.size(); ++node) {
        if (!run.members[node].host().empty()) {
            shown.insert(node);
        }
    }
    const size_t nodes = shown.size();
    if (nodes > max_rows) {
        shown.clear();
        for (size_t i = 0; i < run.location.faults.size() && shown.size() < max_rows; ++i) {
            shown.insert(run.location.faults[i].node);
        }
    }
    for (const uint32_t node : shown) {
        auto& row =
            table.emplace_back(std::vector{run.members[node].host(), std::string(name_of(run.members[node].path))});
        std::transform(matrix.rows[node].begin(), matrix.rows[node].end(), std::back_inserter(row), cell_of);
    }
    table.push_back(median_row(matrix));
    const std::string head =
        fmt::format("{}, {}, {}. Each rate is a rail's best with any partner.{}\n", count_text(nodes, "node"),
                    count_text(run.rounds, "round"), count_text(run.measurements.size(), "transfer"),
                    nodes > max_rows ? " Only the odd ones out are shown; --json has all." : "");
    return paragraphs({head, run.measurements.empty() ? "" : aligned(table)});
}

std::string cluster_closing(const Diagnosis& diagnosis) {
    constexpr std::array meanings{
        "On every node and rail GPU memory crossed the fabric directly, and every byte was right.",
        "On every node and rail the route through host memory works, and every byte was right.",
        "The first finding above is the one to mend.", "No fault was seen, but not everything was proved."};
    return verdict_lines(diagnosis, meanings.at(static_cast<size_t>(diagnosis.verdict)),
                         "run peermem-check on a node that was not proved");
}

}  // namespace peermem

#include "report/cluster_text.hpp"

#include <fmt/core.h>

#include <set>

#include "os/text.hpp"
#include "report/check_text.hpp"

namespace peermem {
namespace {

constexpr size_t most_rows = 16;

using Matrix = std::vector<std::vector<RailRates>>;

std::string cell_of(const RailRates& rates) {
    const auto one = [](double gbps) { return gbps > 0 ? fmt::format("{:.3g}", gbps) : "failed"; };
    return rates.tried ? one(rates.out) + " / " + one(rates.in) : "-";
}

std::vector<std::string> median_row(const Matrix& matrix, size_t rails) {
    std::vector<std::string> row{"median", ""};
    for (size_t rail = 0; rail < rails; ++rail) {
        const auto median = [&](double RailRates::*direction) {
            std::vector<double> rates;
            for (const auto& node : matrix) {
                if (rail < node.size() && node[rail].tried) {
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
    const Matrix matrix = rate_matrix(run);
    std::set<uint32_t> shown;
    Table table{{"Gb/s out / in", "Path"}};
    for (uint32_t node = 0; node < run.members.size(); ++node) {
        const Member& member = run.members[node];
        for (size_t rail = table[0].size() - 2; rail < member.rails.size(); ++rail) {
            table[0].push_back(member.rails[rail].place.nic);
        }
        if (!member.host().empty()) {
            shown.insert(node);
        }
    }
    const size_t nodes = shown.size();
    if (nodes > most_rows) {
        shown.clear();
        for (size_t i = 0; i < run.location.faults.size() && shown.size() < most_rows; ++i) {
            shown.insert(run.location.faults[i].node);
        }
    }
    for (const uint32_t node : shown) {
        auto& row =
            table.emplace_back(std::vector{run.members[node].host(), std::string(name_of(run.members[node].path))});
        std::transform(matrix[node].begin(), matrix[node].end(), std::back_inserter(row), cell_of);
    }
    table.push_back(median_row(matrix, table[0].size() - 2));
    const std::string head = fmt::format("{} nodes, {}, {}. Each rate is a rail's best with any partner.{}\n", nodes,
                                         count_text(run.rounds, "round"), count_text(run.readings.size(), "transfer"),
                                         nodes > most_rows ? " Only the odd ones out are shown; --json has all." : "");
    return paragraphs({head, run.readings.empty() ? "" : aligned(table)});
}

std::string cluster_closing(const Judgement& judgement) {
    constexpr std::array meanings{
        "On every node and rail GPU memory crossed the fabric directly, and every byte was right.",
        "On every node and rail the route through host memory works, and every byte was right.",
        "The first finding above is the one to mend.", "No fault was seen, but not everything was proved."};
    return verdict_lines(judgement, meanings.at(static_cast<size_t>(judgement.verdict)),
                         "run peermem-check on a node that was not proved");
}

}  // namespace peermem

#include "report/transfer_text.hpp"

#include <fmt/core.h>

#include <set>

#include "os/text.hpp"
#include "rules/transfer/rates.hpp"

namespace peermem {
namespace {

std::string cell_of(const TransferResult& result) {
    if (!result.is_ok()) {
        return std::string(name_of(result.status));
    }
    if (const auto& times = result.latency) {
        return fmt::format("{:.2f} {:.2f} {:.2f} {:.1f}", times->p50, times->p99, times->p999, times->max);
    }
    return rate_text(result.gbps());
}

// One lane and size, or the sum of all lanes, with both directions.
struct Row {
    std::array<std::string, 2> cells{"-", "-"};
    std::array<double, 2> gbps{};
    double expected = 0;
};

class RateTable {
public:
    explicit RateTable(const Run& run) : run_(run) {}

    void add(const TransferResult& result, const Expectation& expectation) {
        const TransferSpec& spec = result.spec;
        const auto connection = std::pair(spec.local.gpu ? spec.local.gpu->text() : "-",
                                          spec.local.label() + (spec.remote ? " to " + spec.remote->label() : ""));
        Row& row = groups_[{spec.remote_path, spec.path, spec.allocation, result.step.operation, result.step.size}]
                          [connection];
        const size_t column = result.step.direction == Direction::out ? 0 : 1;
        row.cells[column] = cell_of(result);
        row.gbps[column] = result.gbps();
        row.expected = std::max(row.expected, expectation.gbps);
    }

    [[nodiscard]] std::string text() const {
        const bool latency = run_.plan.proof_load.steps.at(0).latency;
        const std::string unit = latency ? ", us: p50 p99 p99.9 max" : "";
        Table table{{"Path", "Op", "Size", "GPU", "Port", "Out" + unit, "In" + unit, latency ? "" : "Expected"}};
        for (const auto& [key, rows] : groups_) {
            const auto add_row = [&, key = key](const std::string& gpu, const std::string& port, const Row& row) {
                const auto& [remote_path, path, allocation, operation, size] = key;
                table.push_back(
                    {std::string(name_of(path)) + (remote_path ? fmt::format(" to {}", name_of(*remote_path)) : "") +
                         (allocation == Allocation::vmm ? ", vmm" : ""),
                     std::string(name_of(operation)), size_text(size), gpu, port, row.cells[0], row.cells[1],
                     latency ? "" : (row.expected > 0 ? fmt::format("{:.0f} Gb/s", row.expected) : "-")});
            };
            Row sum;
            for (const auto& [connection, row] : rows) {
                add_row(connection.first, connection.second, row);
                sum = {{}, {sum.gbps[0] + row.gbps[0], sum.gbps[1] + row.gbps[1]}, sum.expected + row.expected};
            }
            if (rows.size() > 1 && !latency) {
                sum.cells = {rate_text(sum.gbps[0]), rate_text(sum.gbps[1])};
                add_row("all", "at once", sum);
            }
        }
        return groups_.empty() ? "" : aligned(table);
    }

private:
    const Run& run_;
    std::map<std::tuple<std::optional<Path>, Path, Allocation, Operation, uint32_t>,
             std::map<std::pair<std::string, std::string>, Row>>
        groups_;
};

void add_verification(Table& notes, const std::vector<TransferResult>& results) {
    uint64_t verified = 0;
    std::set<std::string> lines;
    for (const auto& result : results) {
        verified += result.bytes_verified;
        if (result.is_ok() && result.verifier != Verifier::cpu) {
            lines.insert(result.verifier == Verifier::gpu ? "GPU buffers by the GPU itself"
                                                          : "GPU buffers through copies, since " + result.copy_reason);
        }
        Outcome for_free = result;
        for_free.pattern_share = 0;
        if (measures_the_link(for_free, result.step) && !measures_the_link(result, result.step)) {
            lines.insert(
                fmt::format("verifying limited the rate of {}, so that is not judged", name_of(result.spec.path)));
        }
    }
    if (verified > 0) {
        notes.push_back({"Verified", size_text(verified) + ", every byte"});
    }
    for (const auto& line : lines) {
        notes.push_back({"", line});
    }
}

void add_routes(Table& notes, const std::vector<TransferResult>& results) {
    std::map<std::string, std::set<std::string>> ports;
    for (const auto& result : results) {
        if (const auto& wire = result.wire) {
            ports[fmt::format("GID {}, MTU {}, P_Key {:#06x}, SL {}, TC {}", wire->gid_index, wire->mtu, wire->pkey,
                              wire->service_level, wire->traffic_class)]
                .insert(result.spec.local.label());
        }
    }
    for (const auto& [route, labels] : ports) {
        notes.push_back(
            {"Route", route + (ports.size() > 1 ? " on " + join({labels.begin(), labels.end()}, ", ") : "")});
    }
}

void add_counters(Table& notes, const std::string& machine, const std::vector<PortCounters>& ports) {
    size_t unchanged = 0;
    for (const auto& [device, values] : ports) {
        for (const auto& [name, change] : values) {
            if (change.after == change.before) {
                ++unchanged;
            } else {
                notes.push_back({"Counters", fmt::format("{}, {}: {} went from {} to {}", machine, device.label(), name,
                                                         change.before, change.after)});
            }
        }
    }
    if (!ports.empty()) {
        notes.push_back({"Counters", unchanged > 0
                                         ? fmt::format("{}: {} error counters did not move", machine, unchanged)
                                         : machine + ": no error counter could be read before and after"});
    }
}

}  // namespace

std::string measurements_text(const Snapshot& snapshot, const Run& run) {
    const auto wanted = expectations(snapshot, run.remote_snapshot(), run.transfers);
    RateTable table(run);
    for (size_t i = 0; i < run.transfers.size(); ++i) {
        // A control that nobody asked for is no measurement.
        if (const auto& result = run.transfers[i]; run.plan.load_of(result.spec).is_timed() || !result.is_ok()) {
            table.add(result, wanted[i]);
        }
    }
    Table notes;
    add_verification(notes, run.transfers);
    add_routes(notes, run.transfers);
    add_counters(notes, "here", run.counters);
    if (run.remote) {
        add_counters(notes, run.remote->host, run.remote->counters);
    }
    return paragraphs({table.text(), aligned(notes)});
}

}  // namespace peermem

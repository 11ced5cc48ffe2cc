#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "report/writers/parts.hpp"

namespace peermem {
namespace {

// The first columns of both tables.
enum DescriptionColumn : size_t { path_column, op_column, size_column, gpu_column, port_column, description_columns };

constexpr const char* all_gpus = "all";
constexpr const char* all_ports = "together";

// Each of these is tried in turn until the table fits a terminal.
enum class TableForm { wide, compact, compact_without_bytes };

// A control transfer that the user did not ask for is shown only if it failed.
bool is_shown(const TransferRow& transfer) {
    return transfer.is_measurement || !transfer.is_ok();
}

std::vector<std::string> description_of(const TransferRow& transfer, TableForm form = TableForm::wide) {
    const TransferSpec& spec = transfer.spec;
    const std::string port = spec.local.label();
    const std::string remote_port = spec.remote ? spec.remote->label() : "";
    const bool shows_remote_port = spec.remote && (form == TableForm::wide || remote_port != port);
    return {std::string(name_of(spec.path)) +
                (spec.remote_path ? fmt::format(" to {}", name_of(*spec.remote_path)) : "") +
                (spec.allocation == Allocation::vmm ? ", vmm" : ""),
            std::string(name_of(transfer.step.operation)), size_text(transfer.step.size),
            spec.local.gpu ? spec.local.gpu->text() : "-", shows_remote_port ? port + " to " + remote_port : port};
}

Table latency_table(const std::vector<TransferRow>& transfers, TableForm form) {
    Table table{{"Path", "Op", "Size", "GPU", "Port", "Direction", "  p50 us", "  p99 us", "p99.9 us", "  max us"}};
    for (const auto& transfer : transfers) {
        if (!is_shown(transfer)) {
            continue;
        }
        auto& row = table.emplace_back(description_of(transfer, form));
        row.emplace_back(name_of(transfer.step.direction));
        if (const auto& times = transfer.latency) {
            for (const double microseconds : {times->p50, times->p99, times->p999, times->max}) {
                row.push_back(fmt::format("{:8.2f}", microseconds));
            }
        } else {
            row.emplace_back(name_of(transfer.status));
        }
    }
    return table;
}

// One connection, or the sum of all, in both directions.
struct Rates {
    std::vector<std::string> description;
    std::array<std::string, 2> cells{"-", "-"};
    std::array<double, 2> gbps{};
    double expected = 0;

    [[nodiscard]] std::vector<std::string> row() const {
        auto all = description;
        all.insert(all.end(), {cells[0], cells[1], expected > 0 ? fmt::format("{:.0f} Gb/s", expected) : "-"});
        return all;
    }
};

std::string rate_cell(double gbps, TableForm form) {
    const std::string both_units = rate_text(gbps);
    return form == TableForm::compact_without_bytes ? both_units.substr(0, both_units.find(" = ")) : both_units;
}

Table rate_table(const std::vector<TransferRow>& transfers, TableForm form) {
    // Connections that ran at the same time, each by its description.
    std::map<std::tuple<std::optional<Path>, Path, Allocation, Operation, uint32_t, size_t>,
             std::map<std::vector<std::string>, Rates>>
        batches;
    for (const auto& transfer : transfers) {
        if (is_shown(transfer)) {
            const auto& [spec, step] = std::tie(transfer.spec, transfer.step);
            const auto description = description_of(transfer, form);
            Rates& rates = batches[{spec.remote_path, spec.path, spec.allocation, step.operation, step.size,
                                    transfer.group}][description];
            const size_t column = step.direction == Direction::out ? 0 : 1;
            rates.description = description;
            rates.cells[column] =
                transfer.is_ok() ? rate_cell(transfer.gbps(), form) : std::string(name_of(transfer.status));
            rates.gbps[column] = transfer.gbps();
            rates.expected = std::max(rates.expected, transfer.expected_gbps);
        }
    }
    Table table{{"Path", "Op", "Size", "GPU", "Port", "Out", "In", "Expected"}};
    for (const auto& [kind, connections] : batches) {
        Rates sum;
        for (const auto& [description, rates] : connections) {
            table.push_back(rates.row());
            sum.description = {description[path_column], description[op_column], description[size_column], all_gpus,
                               all_ports};
            sum.gbps = {sum.gbps[0] + rates.gbps[0], sum.gbps[1] + rates.gbps[1]};
            sum.expected += rates.expected;
        }
        if (connections.size() > 1) {
            sum.cells = {rate_cell(sum.gbps[0], form), rate_cell(sum.gbps[1], form)};
            table.push_back(sum.row());
        }
    }
    return table;
}

// The rows of one path and operation, with the columns that are the same in all of them moved to a caption.
struct CaptionedTable {
    std::string caption;
    Table rows;
    size_t key_columns = description_columns;
};

CaptionedTable with_caption(Table rows) {
    constexpr std::array<const char*, description_columns> prefixes{"", "", "", "GPU ", "port "};
    CaptionedTable table;
    std::vector<std::string> values;
    for (size_t column = description_columns; column-- > 0;) {
        const std::string value = rows.at(1).at(column);
        const auto has_value = [&](const auto& row) { return row[column] == value || row[column] == all_gpus; };
        if (std::all_of(rows.begin() + 1, rows.end(), has_value)) {
            values.insert(values.begin(), value == "-" ? "" : prefixes.at(column) + value);
            std::ranges::for_each(rows, [&](auto& row) { row.erase(row.begin() + static_cast<ptrdiff_t>(column)); });
            --table.key_columns;
        }
    }
    std::erase(values, "");
    table.caption = join(values, ", ") + ":";
    table.rows = std::move(rows);
    return table;
}

std::vector<CaptionedTable> split_by_path(const Table& whole) {
    std::vector<CaptionedTable> tables;
    for (auto first = whole.begin() + 1; first != whole.end();) {
        const auto end = std::find_if(first, whole.end(), [&](const auto& row) {
            return row[path_column] != (*first)[path_column] || row[op_column] != (*first)[op_column];
        });
        tables.push_back(with_caption(concatenated({Table{whole[0]}, Table(first, end)})));
        first = end;
    }
    return tables;
}

std::string transfers_table(const std::vector<TransferRow>& transfers, const Page& page) {
    const bool is_latency = std::ranges::any_of(transfers, [](const TransferRow& it) { return it.step.latency; });
    const auto table_in = [&](TableForm form) { return (is_latency ? latency_table : rate_table)(transfers, form); };
    if (const Table wide = table_in(TableForm::wide); page.fits(wide)) {
        return wide.size() > 1 ? page.table(wide) : "";
    }
    auto tables = split_by_path(table_in(TableForm::compact));
    if (!std::ranges::all_of(tables, [&](const CaptionedTable& it) { return page.fits(it.rows); })) {
        tables = split_by_path(table_in(TableForm::compact_without_bytes));
    }
    return paragraphs(mapped(tables, [&](const CaptionedTable& it) {
        // In a latency table, the direction identifies a row too.
        return page.line("", it.caption) + page.matrix(it.rows, it.key_columns + (is_latency ? 1 : 0));
    }));
}

void add_verification(Table& notes, const std::vector<TransferRow>& transfers) {
    uint64_t verified = 0;
    std::set<std::string> lines;
    for (const auto& transfer : transfers) {
        verified += transfer.bytes_verified;
        if (transfer.is_ok() && transfer.verifier != Verifier::cpu) {
            lines.insert(transfer.verifier == Verifier::gpu
                             ? "GPU buffers were compared on the GPU"
                             : "GPU buffers were compared through copies, because of " + transfer.copy_reason);
        }
    }
    if (verified > 0) {
        notes.push_back({"Verified", size_text(verified) + (std::ranges::any_of(transfers, &TransferRow::went_wrong)
                                                                ? " in the transfers that passed"
                                                                : ", every byte")});
    }
    for (const auto& line : lines) {
        notes.push_back({"", line});
    }
}

// The shortest description that distinguishes this row from those whose rate has another status.
std::string unjudged_name(const TransferRow& transfer, const std::vector<TransferRow>& transfers) {
    const auto parts_of = [](const TransferRow& row) {
        const auto description = description_of(row);
        return std::vector{description[0],         std::string(name_of(row.step.direction)),
                           description[1],         description[2],
                           "on " + description[4], "with " + description[3]};
    };
    const auto parts = parts_of(transfer);
    std::vector<bool> is_needed(parts.size());
    is_needed[0] = true;
    for (const auto& other : transfers) {
        if (other.rate == transfer.rate || other.rate == RateStatus::not_measured) {
            continue;
        }
        const auto other_parts = parts_of(other);
        const auto first_difference =
            static_cast<size_t>(std::ranges::mismatch(parts, other_parts).in1 - parts.begin());
        is_needed[first_difference % parts.size()] = true;
    }
    std::vector<std::string> name;
    for (size_t i = 0; i < parts.size(); ++i) {
        if (is_needed[i]) {
            name.push_back(parts[i]);
        }
    }
    return join(name, " ");
}

void add_unjudged(Table& notes, const std::vector<TransferRow>& transfers) {
    std::map<RateStatus, std::vector<std::string>> rows;
    for (const auto& transfer : transfers) {
        if (!why_not_judged(transfer.rate).empty()) {
            add_once(rows[transfer.rate], unjudged_name(transfer, transfers));
        }
    }
    for (const auto& [status, names] : rows) {
        notes.push_back({"Rate not judged", fmt::format("of {}, because {}", some_of(names), why_not_judged(status))});
    }
}

void add_addressing(Table& notes, const std::vector<TransferRow>& transfers) {
    std::map<std::string, std::set<std::string>> ports;
    for (const auto& transfer : transfers) {
        if (const auto& wire = transfer.wire) {
            ports[fmt::format("GID {}, MTU {}, P_Key {:#06x}, SL {}, TC {}{}", wire->gid_index, wire->mtu, wire->pkey,
                              wire->service_level, wire->traffic_class, wire->uses_ece ? ", ECE" : "")]
                .insert(transfer.spec.local.label());
        }
    }
    for (const auto& [settings, labels] : ports) {
        notes.push_back(
            {"Addressing", settings + (ports.size() > 1 ? " on " + join({labels.begin(), labels.end()}, ", ") : "")});
    }
}

void add_counters(Table& notes, const std::string& machine, const std::vector<PortCounters>& ports) {
    constexpr const char* label = "Port errors";
    size_t count = 0;
    const size_t rows_before = notes.size();
    for (const auto& [device, values] : ports) {
        count += values.size();
        for (const auto& [name, change] : values) {
            if (change.after != change.before) {
                notes.push_back({label, fmt::format("{} of {} on {} went from {} to {}", name, device.label(), machine,
                                                    change.before, change.after)});
            }
        }
    }
    if (!ports.empty() && notes.size() == rows_before) {
        notes.push_back({label, count > 0
                                    ? fmt::format("none on {} ({} checked)", machine, count_text(count, "counter"))
                                    : "unknown on " + machine + ", where no counter could be read"});
    }
}

}  // namespace

std::string measurements_text(const CheckRows& rows, const Page& page) {
    Table notes;
    add_verification(notes, rows.transfers);
    add_unjudged(notes, rows.transfers);
    add_addressing(notes, rows.transfers);
    add_counters(notes, "this machine", rows.counters);
    if (rows.remote) {
        add_counters(notes, rows.remote->host, rows.remote->counters);
    }
    return paragraphs({transfers_table(rows.transfers, page), page.table(notes)});
}

}  // namespace peermem

// The rate or latency of a transfer, for the first line of its report.

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "report/rows/rows.hpp"

namespace peermem {
namespace {

using Measurements = std::vector<const TransferRow*>;

// Keeps the measurements that `matches` accepts, unless it accepts none.
void prefer(Measurements& measurements, const std::function<bool(const TransferRow*)>& matches) {
    if (std::ranges::any_of(measurements, matches)) {
        std::erase_if(measurements, std::not_fn(matches));
    }
}

std::string latency_figure(const Measurements& measurements) {
    std::vector<double> medians;
    for (const auto* row : measurements) {
        if (const auto& times = row->latency) {
            medians.push_back(times->p50);
        }
    }
    return medians.empty() ? "" : "a median latency of " + range_text(medians, "us");
}

std::string bandwidth_figure(const Measurements& measurements) {
    // Rates are added only if the transfers ran at the same time.
    using Batch = std::tuple<Direction, Path, std::optional<Path>, Allocation, Operation, size_t>;
    std::map<Batch, std::pair<double, size_t>> batches;
    for (const auto* row : measurements) {
        const TransferSpec& spec = row->spec;
        auto& [gbps, rails] = batches[{row->step.direction, spec.path, spec.remote_path, spec.allocation,
                                       row->step.operation, row->group}];
        gbps += row->gbps();
        ++rails;
    }
    std::vector<double> out;
    std::vector<double> in;
    std::set<size_t> rail_counts;
    for (const auto& [batch, total] : batches) {
        (std::get<Direction>(batch) == Direction::out ? out : in).push_back(total.first);
        rail_counts.insert(total.second);
    }
    const std::string sent = out.empty() ? "" : range_text(out, "Gb/s");
    const std::string received = in.empty() ? "" : range_text(in, "Gb/s");
    std::vector<std::string> parts{sent.empty() ? "" : sent + " out", received.empty() ? "" : received + " in"};
    std::erase(parts, "");
    const size_t rails = rail_counts.size() == 1 ? *rail_counts.begin() : 0;
    return (sent == received ? sent + " each way" : join(parts, " and ")) +
           (rails > 1 ? fmt::format(" over {} rails", rails) : "");
}

}  // namespace

void MeasuredRate::add_status(RateStatus status) {
    is_low = is_low || status == RateStatus::low;
    is_judged = is_judged && why_not_judged(status).empty();
}

std::string range_text(const std::vector<double>& values, std::string_view unit) {
    const auto rounded = [](double value) {
        return fmt::format("{:.{}f}", value, value >= 10 ? 1 : (value >= 0.1 ? 2 : 5));
    };
    const std::string lowest = rounded(std::ranges::min(values));
    const std::string highest = rounded(std::ranges::max(values));
    return fmt::format("{} {}", lowest == highest ? lowest : lowest + " to " + highest, unit);
}

MeasuredRate measured_rate(const std::vector<TransferRow>& transfers, Verdict verdict) {
    Measurements measurements;
    for (const auto& row : transfers) {
        if (row.went_wrong()) {
            return {};
        }
        if (row.is_measurement && row.is_ok()) {
            measurements.push_back(&row);
        }
    }
    // The rate must be that of the paths which the verdict names.
    prefer(measurements,
           [&](const TransferRow* row) { return is_gpudirect(row->spec.path) == (verdict != Verdict::host_memory); });
    if (measurements.empty()) {
        return {};
    }
    // Of several sizes, the smallest shows the latency, and the largest shows the bandwidth.
    const bool is_latency = measurements[0]->step.latency;
    const auto [smallest, largest] =
        std::ranges::minmax(measurements, {}, [](const TransferRow* row) { return row->step.size; });
    const uint32_t size = (is_latency ? smallest : largest)->step.size;
    prefer(measurements, [&](const TransferRow* row) { return row->step.size == size; });

    MeasuredRate rate{is_latency ? latency_figure(measurements) : bandwidth_figure(measurements)};
    if (!rate.figure.empty() && smallest->step.size != largest->step.size) {
        rate.figure += " with messages of " + size_text(size);
    }
    for (const auto* row : measurements) {
        rate.add_status(is_latency ? RateStatus::not_measured : row->rate);
    }
    return rate;
}

}  // namespace peermem

#include "transfer/workload.hpp"

#include <algorithm>

#include "os/text.hpp"

namespace peermem {
namespace {

using namespace std::chrono_literals;

constexpr auto usual_step_time = 500ms;
// A pass must outlast a kernel launch many times over: this is 84 microseconds at 400 Gb/s.
constexpr uint32_t hardware_slot_bytes = 4U << 20;
// A software device is up to a thousand times slower, and a step cannot end in the middle of a pass.
constexpr uint32_t software_slot_bytes = 256U << 10;
constexpr uint32_t software_messages = 256;

size_t step_count(const MeasureOptions& options) {
    return options.operations.size() * options.sizes.size() * options.directions.size();
}

std::optional<uint32_t> parse_size(std::string_view text) {
    const auto bytes = parse_byte_count(text);
    return bytes && *bytes > 0 && *bytes <= max_message_bytes ? std::optional(static_cast<uint32_t>(*bytes))
                                                              : std::nullopt;
}

}  // namespace

Task Workload::task(uint32_t endpoint, Step step, Seed seed, double gbps) const {
    Task task{endpoint, step, seed, static_cast<uint32_t>(time.count()), passes};
    if (in_software) {
        // Each slot is sized for the largest message of a sweep, and all slots are filled before the first check of the
        // time.
        task.max_messages = std::max(software_slot_bytes / step.size, 1U);
        const double affordable = gbps * 1e9 / 8 * std::chrono::duration<double>(time).count() / step.size;
        if (step.size > software_slot_bytes && gbps > 0 && affordable < slot_count) {
            task.passes = std::max<uint64_t>(static_cast<uint64_t>(affordable), 1);
        }
    }
    return task;
}

Workload quick_proof() {
    constexpr uint32_t slot_bytes = proof_bytes / slot_count;
    return {{{Operation::write, Direction::in},
             {Operation::write, Direction::out},
             {Operation::read, Direction::in},
             {Operation::read, Direction::out}},
            {1, slot_bytes, slot_bytes / Step().size, true},
            max_duration,
            slot_count};
}

std::chrono::milliseconds time_needed(const MeasureOptions& options, size_t batches) {
    return options.duration.value_or(usual_step_time * static_cast<long>(step_count(options) * batches));
}

Workload measurement(const MeasureOptions& options, size_t batches, bool in_software) {
    Workload workload;
    for (const auto operation : options.operations) {
        for (const auto size : options.sizes) {
            for (const auto direction : options.directions) {
                workload.steps.push_back({operation, direction, size, options.latency});
            }
        }
    }
    const auto [smallest, largest] = std::minmax_element(options.sizes.begin(), options.sizes.end());
    const uint32_t max_messages = options.latency ? 1 : in_software ? software_messages : max_messages_per_pass;
    const uint64_t usual =
        std::min<uint64_t>(in_software ? software_slot_bytes : hardware_slot_bytes, uint64_t{*largest} * max_messages);
    const uint32_t needed = std::max(static_cast<uint32_t>(usual), *largest);
    const uint32_t slot_bytes = (needed + slot_alignment - 1) / slot_alignment * slot_alignment;
    workload.layout = {options.latency || (in_software && options.streams == 0) ? 1 : options.streams, slot_bytes,
                       std::min(slot_bytes / *smallest, max_messages), false};
    workload.time = time_needed(options, batches) / static_cast<long>(step_count(options) * batches);
    workload.passes = UINT64_MAX;
    workload.in_software = in_software;
    return workload;
}

std::vector<uint32_t> parse_sizes(std::string_view text) {
    text = text == "sweep" ? "2:8M" : text;
    const size_t colon = text.find(':');
    const auto first = parse_size(text.substr(0, colon));
    const auto last = colon == std::string_view::npos ? first : parse_size(text.substr(colon + 1));
    std::vector<uint32_t> sizes;
    for (uint32_t size = first.value_or(0); first && last && size <= *last; size *= 2) {
        sizes.push_back(size);
    }
    return sizes;
}

}  // namespace peermem

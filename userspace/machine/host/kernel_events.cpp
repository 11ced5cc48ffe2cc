#include "machine/host/kernel_events.hpp"

#include <map>

#include "machine/host/kernel_messages.hpp"
#include "os/regex.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

std::optional<KernelEventKind> kind_of(std::string_view text, bool in_blocked_task) {
    static const std::pair<Regex, KernelEventKind> messages[]{
        {Regex(kernel_message::slot_power), KernelEventKind::slot_power},
        {Regex(kernel_message::keys_exhausted), KernelEventKind::keys_exhausted},
        {Regex(kernel_message::duplicate_symbol), KernelEventKind::duplicate_symbol}};
    for (const auto& [regex, kind] : messages) {
        if (regex.is_found_in(text)) {
            return kind;
        }
    }
    // The kernel marks unreliable stack frames with "?".
    if (in_blocked_task && contains_any(text, {"[nvidia_peermem]", "[nv_peer_mem]"}) && !trim(text).starts_with('?')) {
        return KernelEventKind::client_blocked;
    }
    return std::nullopt;
}

}  // namespace

std::vector<KernelEvent> notable_events(const std::vector<KernelRecord>& records) {
    std::map<KernelEventKind, KernelRecord> last;
    std::optional<uint64_t> blocked_at;
    for (const auto& record : records) {
        if (contains(record.text, "blocked for more than")) {
            blocked_at = record.seconds;
        } else if (contains(record.text, "</TASK>") || (blocked_at && record.seconds > *blocked_at + 1)) {
            blocked_at.reset();
        }
        if (const auto kind = kind_of(record.text, blocked_at.has_value())) {
            last[*kind] = record;
        }
    }
    std::vector<KernelEvent> events;
    events.reserve(last.size());
    for (const auto& [kind, record] : last) {
        events.push_back({kind, record});
    }
    return events;
}

}  // namespace peermem

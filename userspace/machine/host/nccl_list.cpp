#include "machine/host/nccl_list.hpp"

#include <algorithm>

#include "os/text.hpp"

namespace peermem {
namespace {

bool take(std::string_view& text, char mark) {
    const bool found = text.starts_with(mark);
    text.remove_prefix(found ? 1 : 0);
    return found;
}

// NCCL uses atoi, so a non-number is 0. The value -1 means any port.
std::optional<int> port_in(std::string_view text) {
    text = text.substr(0, text.find(':'));
    const auto number = trim(text);
    int port = 0;
    std::from_chars(number.data(), number.data() + number.size(), port);
    return text.empty() || port == -1 ? std::nullopt : std::optional(port);
}

}  // namespace

NcclList::NcclList(std::string_view value) : excludes(take(value, '^')), exact(take(value, '=')) {
    for (const auto entry : split(value, ',')) {
        const size_t colon = std::min(entry.find(':'), entry.size());
        if (colon > 0) {
            entries.push_back(
                {std::string(entry.substr(0, colon)), port_in(entry.substr(std::min(colon + 1, entry.size())))});
        }
    }
}

bool NcclList::matches(const Entry& entry, std::string_view name, std::optional<int> port) const {
    return (exact ? name == entry.name : name.starts_with(entry.name)) && (!port || !entry.port || port == entry.port);
}

bool NcclList::selects(std::string_view name, std::optional<int> port) const {
    const bool listed =
        entries.empty() || std::ranges::any_of(entries, [&](const Entry& entry) { return matches(entry, name, port); });
    return listed != excludes;
}

}  // namespace peermem

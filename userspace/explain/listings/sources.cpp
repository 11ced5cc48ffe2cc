#include "explain/listings/sources.hpp"

#include <fmt/core.h>

#include <map>

#include "explain/prefix.hpp"
#include "os/error.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

// Appends a space, because editors strip the trailing space of a prefix on an otherwise empty line.
std::string take_line(std::string_view& text) {
    const size_t end = std::min(text.find('\n'), text.size());
    std::string line = std::string(text.substr(0, end)).append(" ");
    text.remove_prefix(std::min(end + 1, text.size()));
    return line;
}

}  // namespace

std::vector<SourceText> split_by_source(std::string_view text) {
    constexpr size_t max_sources = 65536;
    std::vector<SourceText> sources;
    std::map<std::string, size_t, std::less<>> index_by_label;
    const bool has_last_line_end = text.ends_with('\n');
    while (!text.empty()) {
        const std::string line = take_line(text);
        auto [rest, label] = without_prefix(line);
        // A word with a colon is pdsh's label only if other lines have it too.
        if (const auto host = host_label_of(rest); !host.empty()) {
            const auto next = text.substr(0, text.find('\n'));
            if (index_by_label.contains(host) || without_prefix(next).text.starts_with(host) ||
                contains(text.substr(0, 4096), std::string("\n").append(host).append("\t"))) {
                label = host;
                rest = without_prefix(rest.substr(host.size())).text;
            }
        }
        const auto [entry, is_new] = index_by_label.emplace(label, sources.size());
        if (is_new) {
            sources.push_back({std::string(trim(label.substr(0, label.find_last_not_of(":| ") + 1))), ""});
        }
        if (sources.size() > max_sources) {
            throw Malformed(fmt::format("its listings come from more than the limit of {} sources", max_sources));
        }
        rest.remove_suffix(rest.empty() ? 0 : 1);
        sources[entry->second].text.append(rest).append(text.empty() && !has_last_line_end ? "" : "\n");
    }
    return sources;
}

}  // namespace peermem

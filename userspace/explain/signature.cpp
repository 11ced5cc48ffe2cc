#include "explain/signature.hpp"

#include <cerrno>

#include "explain/messages.hpp"
#include "explain/prefix.hpp"
#include "os/error.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

// No message is longer, even behind the prefixes of several launchers.
constexpr size_t max_match_bytes = 1024;

// The first that the text names, or zero.
int errno_in(std::string_view text) {
    static const auto messages = [] {
        std::vector<std::pair<std::string, int>> all;
        for (const int number : {EFAULT, ENOMEM, EINVAL, EOPNOTSUPP, ENODATA, ENODEV, ETIMEDOUT, ENETUNREACH,
                                 EHOSTUNREACH, ECONNREFUSED, ECONNABORTED, EPERM}) {
            all.emplace_back(errno_text(number), number);
        }
        return all;
    }();
    constexpr size_t max_distance = 60;
    std::pair<size_t, int> nearest{max_distance + 1, 0};
    for (const auto& [message, number] : messages) {
        nearest = std::min(nearest, {text.find(message), number});
    }
    return nearest.second;
}

std::string skipping_prefixes(std::string pattern) {
    constexpr std::string_view space = R"(\s*)";
    // In a log that was flattened onto one line, a prefix can follow any space.
    const std::string gap = std::string(R"((?:\s(?:)") + line_prefix_pattern + ")*)*";
    for (size_t at = 0; (at = pattern.find(space, at)) != std::string::npos; at += gap.size()) {
        pattern.replace(at, space.size(), gap);
    }
    return pattern;
}

}  // namespace

size_t slot_count_of_logs() {
    return static_cast<size_t>(LogEvent::count) + log_messages().size();
}

size_t slot_of_message(size_t index) {
    const auto event = log_messages().at(index).event;
    return event ? static_cast<size_t>(*event) : static_cast<size_t>(LogEvent::count) + index;
}

Signature::Signature(LogPattern pattern, size_t slot) : pattern_(pattern), slot_(slot) {
    std::string_view rest = pattern.regex;
    while (!rest.empty()) {
        const bool is_escaped = rest.size() > 1 && rest[0] == '\\' && std::ispunct(rest[1]) != 0;
        if (!is_escaped && contains(R"(\.+*?()[]{}|^$)", rest.substr(0, 1))) {
            break;
        }
        literal_ += rest[is_escaped ? 1 : 0];
        rest.remove_prefix(is_escaped ? 2 : 1);
    }
    is_only_literal_ = rest.empty();
    if (!literal_.empty() && !is_only_literal_ && contains("*?{", rest.substr(0, 1))) {
        literal_.pop_back();
    }
}

std::optional<Signature::Match> Signature::match(std::string_view text) const {
    Match found{.length = literal_.size(), .number = static_cast<double>(pattern_.number)};
    if (is_only_literal_) {
        return found;
    }
    if (!regex_) {
        regex_.emplace(skipping_prefixes(pattern_.regex));
    }
    const auto groups = regex_->match_at_start(text.substr(0, max_match_bytes));
    if (!groups) {
        return std::nullopt;
    }
    found.length = groups->text().size();
    if (const auto digits = groups->group("number")) {
        const auto number = parse_decimal(*digits);
        if (!number) {
            return std::nullopt;
        }
        found.number = *number;
    } else if (const auto words = groups->group("error")) {
        found.number = errno_in(*words);
    }
    if (const auto code = groups->group("vendor")) {
        found.vendor_code = parse_number<uint32_t>(*code, code->starts_with("0x") ? 16 : 10).value_or(0);
    }
    return found;
}

std::span<const Signature> signatures() {
    static const auto all = [] {
        std::vector<Signature> list;
        for (const auto& [event, patterns] : log_events()) {
            for (const auto& pattern : patterns) {
                list.emplace_back(pattern, static_cast<size_t>(event));
            }
        }
        for (size_t i = 0; i < log_messages().size(); ++i) {
            for (const auto& pattern : log_messages()[i].patterns) {
                list.emplace_back(pattern, slot_of_message(i));
            }
        }
        return list;
    }();
    return all;
}

}  // namespace peermem

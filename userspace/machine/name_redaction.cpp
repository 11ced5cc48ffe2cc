#include "machine/name_redaction.hpp"

#include <fmt/core.h>

#include <map>
#include <set>

#include "machine/known_words.hpp"
#include "machine/net/network.hpp"
#include "os/regex.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

using NameSet = std::set<std::string, std::less<>>;

// The rules recognise devices by these name prefixes. udev appends a hardware address to the last four.
constexpr std::string_view meaningful_prefixes[]{"mlx5", "enx", "wlx", "wwx", "ibx"};
// No value that we read is longer, and a damaged snapshot must not take quadratic time.
constexpr size_t max_name_length = 1023;
// What NVSHMEM looks for by default.
constexpr const char* usual_substring = "mlx5";

// As in ^=mlx5_0:1.
struct Entry {
    std::string_view marks;
    std::string_view name;
    std::string_view port;

    explicit Entry(std::string_view text) : marks(text.substr(0, text.find_first_not_of("^=\\"))) {
        text.remove_prefix(marks.size());
        name = text.substr(0, text.find(':'));
        port = text.substr(name.size());
    }
};

bool starts_any(const NameSet& names, std::string_view start) {
    const auto next = names.lower_bound(start);
    return next != names.end() && next->starts_with(start);
}

class NameRedactor {
public:
    NameRedactor(const DeviceNames& names, const std::string& host)
        : all_(std::begin(meaningful_prefixes), std::end(meaningful_prefixes)),
          substring_(names.substring != nullptr ? *names.substring : usual_substring) {
        for (const auto* name : names.of_devices) {
            devices_.emplace(Entry(*name).name);
        }
        all_.insert(std::begin(local_interface_prefixes), std::end(local_interface_prefixes));
        all_.insert(devices_.begin(), devices_.end());
        all_.insert(substring_);
        for (const auto* list : names.lists) {
            for (const auto entry : split(*list, ',')) {
                all_.emplace(Entry(entry).name);
            }
        }
        // Quotes and spaces around a name are common mistakes, which the reader must still see.
        static const Regex padding(R"(^["' \t]+|["' \t]+$)");
        for (const auto& name : all_) {
            const std::string bare = padding.replace_all(name, "");
            const bool is_host = lower_case(bare) == lower_case(host.substr(0, host.find('.')));
            if (bare.size() <= 1 || name == "all" || contains(meaningful_prefixes, name) ||
                contains(local_interface_prefixes, name) || is_docker_network(name) ||
                (is_standard_device_name(bare) && !is_host)) {
                kept_.insert(name);
            }
        }
        if (std::ranges::any_of(kept_, [&](const auto& name) { return contains(name, substring_); })) {
            kept_.insert(substring_);
        }
    }

    std::string name(std::string_view original) {
        if (original.empty() || starts_any(kept_, original)) {
            return std::string(original);
        }
        if (const auto known = replaced_.find(original); known != replaced_.end()) {
            return known->second;
        }
        auto start = original.substr(0, std::min(original.size() - 1, max_name_length));
        while (!start.empty() && !all_.contains(start)) {
            start.remove_suffix(1);
        }
        const std::string head = name(start);
        const bool loses_substring =
            original != substring_ && contains(original, substring_) && !contains(start, substring_);
        const std::string tail = loses_substring ? name(substring_) : "";
        // A bracket makes UCX read the value as a range.
        const char* range = contains(original.substr(start.size()), "[") ? "[]" : "";
        std::string replacement = fmt::format("{}<name-{}>{}{}", head, replaced_.size() + 1, range, tail);
        return replaced_.emplace(original, std::move(replacement)).first->second;
    }

    // Numbers stay only after a device's name, since elsewhere they can be the groups of an address.
    std::string entry(std::string_view text) {
        static const Regex numbers(R"((?::[ \t]*(?:-?\d{1,3})?){1,2})");
        const Entry parts(text);
        const auto match = numbers.match_at_start(parts.port);
        const bool is_device =
            !parts.name.empty() && (starts_any(devices_, parts.name) || starts_any(kept_, parts.name));
        const auto port = match && is_device ? match->text() : parts.port.substr(0, 1);
        std::string result = std::string(parts.marks).append(name(parts.name)).append(port);
        return result.append(name(parts.port.substr(port.size())));
    }

    std::string list(std::string_view text) {
        std::string result;
        for (size_t comma = text.find(','); comma != npos; comma = text.find(',')) {
            result.append(entry(text.substr(0, comma))).append(",");
            text.remove_prefix(comma + 1);
        }
        return result + entry(text);
    }

private:
    NameSet all_;
    NameSet devices_;
    NameSet kept_;
    std::string substring_;
    std::map<std::string, std::string, std::less<>> replaced_;
};

}  // namespace

void redact_names(const DeviceNames& names, const std::string& host) {
    NameRedactor redact(names, host);
    // The lists get the first numbers, so that they compare equal between machines whose other devices differ.
    for (auto* list : names.lists) {
        *list = redact.list(*list);
    }
    for (auto* name : names.of_devices) {
        *name = redact.entry(*name);
    }
    if (names.substring != nullptr) {
        *names.substring = redact.name(*names.substring);
    }
}

}  // namespace peermem

#include "machine/redaction.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "machine/net/network.hpp"
#include "machine/snapshot_fields.hpp"
#include "machine/text_redaction.hpp"
#include "os/regex.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

// Pointers to all strings in a snapshot that name network interfaces or RDMA devices.
struct DeviceNames {
    std::vector<std::string*> of_devices;
    // Values such as NCCL_IB_HCA's, in the syntax of NCCL, Gloo, NVSHMEM or UCX.
    std::vector<std::string*> lists;
    // A value that is looked for anywhere in a device's name, or null.
    std::string* substring = nullptr;
};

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

// Replaces non-standard names so that each value still selects the same devices. Prefix relations are preserved: wg and
// wg-acme become wg and wg<name-1>.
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

// Numbers the symbols that follow each prefix in the order in which they are first met.
class PrefixCode {
public:
    std::vector<unsigned> encode(std::string_view symbols) {
        std::vector<unsigned> ranks;
        for (size_t i = 0; i < symbols.size(); ++i) {
            std::string& met = followers_[std::string(symbols.substr(0, i))];
            if (!contains(met, symbols.substr(i, 1))) {
                met += symbols[i];
            }
            ranks.push_back(static_cast<unsigned>(met.find(symbols[i])));
        }
        return ranks;
    }

private:
    std::map<std::string, std::string> followers_;
};

class AddressRedactor {
public:
    void operator()(IpAddress& address) {
        if (address.is_loopback() || address.is_unset()) {
            return;
        }
        const Family family = address.is_ipv4() ? ipv4 : (address.is_link_local() ? link_local : ipv6);
        constexpr std::array<unsigned, 3> kept_bits{IpAddress::bits_before_ipv4, 10, 3};
        constexpr std::array bases{"198.18.85.85", "fe80::5555:5555:5555:5555", "2001:db8::5555:5555:5555:5555"};
        const IpAddress base = IpAddress::parse(bases[family]).value();
        const auto mask = [](unsigned bit) { return static_cast<uint8_t>(0x80U >> (bit % 8)); };

        // Keep the leading bits that determine the address type.
        std::string bits;
        for (unsigned bit = 0; bit < IpAddress::bits; ++bit) {
            bits += (address.bytes[bit / 8] & mask(bit)) != 0 ? '1' : '0';
        }
        const auto flips = addresses_[family].encode(bits);
        for (unsigned bit = kept_bits[family]; bit < IpAddress::bits; ++bit) {
            const auto wanted = static_cast<uint8_t>(base.bytes[bit / 8] ^ (flips[bit] != 0 ? 0xff : 0));
            address.bytes[bit / 8] = static_cast<uint8_t>((address.bytes[bit / 8] & ~mask(bit)) | (wanted & mask(bit)));
        }
    }

private:
    enum Family { ipv4, link_local, ipv6 };
    std::array<PrefixCode, 3> addresses_;
};

constexpr const char* host_alias = "this-host";

// The suffixes of the keys that hold the name of an interface or of an RDMA device.
constexpr std::string_view name_keys[]{".rdma.name", ".interface", ".interfaces.name", ".items.device", ".nic"};
// Keys that hold a model, a version, a module name or one of our own terms. All other text is redacted word by word.
constexpr std::string_view kept_keys[]{
    ".gpus.items.name", ".model",        ".board_id",           ".firmware",     ".product",
    ".release",         ".kernel",       ".built_for_kernel",   ".version",      ".nccl_versions",
    ".build_id",        ".fingerprint",  ".provider_ids",       ".modules.name", "_provider.name",
    ".mlx5.name",       ".ours.name",    ".other_clients.name", ".holders",      ".memory_peers",
    ".license",         ".architecture", ".looked_for"};
// Each variable has a syntax of its own.
constexpr std::string_view variable_key = ".variables.value";

bool is_among(std::span<const std::string_view> ends, std::string_view key) {
    return std::ranges::any_of(ends, [&](auto end) { return key.ends_with(end); });
}

// Goes through the list of stored fields, so that a new field is redacted unless it is declared harmless.
struct FieldVisitor {
    const std::function<void(const std::string& key, std::string& text)>& on_text;
    const std::function<void(IpAddress& address)>& on_address;
    std::string key{};

    template <class T>
    void operator()(const char* name, T& value) const {
        FieldVisitor{on_text, on_address, key + "." + name}.visit(value);
    }

    template <class T>
    void optional(const char* name, T& value) const {
        (*this)(name, value);
    }

    template <class T>
    void visit(T& value) const {
        if constexpr (std::is_same_v<T, std::string>) {
            on_text(key, value);
        } else if constexpr (std::is_same_v<T, IpAddress>) {
            on_address(value);
        } else if constexpr (json::is_a<T, std::optional>) {
            if (value) {
                visit(*value);
            }
        } else if constexpr (json::is_a<T, std::vector> || json::is_a<T, std::map>) {
            for (auto& item : value) {
                visit(item);
            }
        } else if constexpr (json::is_a<T, std::pair>) {
            visit(value.second);
        } else if constexpr (std::is_class_v<T> && !std::is_same_v<T, PciTree> && !std::is_same_v<T, PciAddress>) {
            // The PCI tree's only text is the names of models and drivers.
            fields(*this, value);
        }
    }
};

bool lists_devices(std::string_view variable) {
    return contains_any(variable, {"_HCA", "_IFNAME", "_DEVICES"});
}

// Returns the prefix of a value that determines how it is parsed as a number or a flag.
std::string significant_prefix(std::string_view variable, const std::string& value) {
    constexpr int64_t max_meaningful = 0xffff;
    char* end = nullptr;
    errno = 0;
    if (const int64_t number = strtoll(value.c_str(), &end, 0); errno != 0) {
        return std::string(std::numeric_limits<int64_t>::digits10 + 2, '9');
    } else if (number > max_meaningful || number < -max_meaningful) {
        return number > 0 ? "99999" : "-99999";
    }
    const bool turns_off = variable.starts_with("NVSHMEM_") && value.find_first_of("NnFf") == 0;
    return value.substr(0, turns_off ? 1 : static_cast<size_t>(end - value.c_str()));
}

// Each setting gets a new redactor, so that equal values on two machines stay equal.
std::string redacted_setting(std::string_view variable, const std::string& value, const std::string& host) {
    TextRedactor redact;
    redact.add_host(host, host_alias);
    const std::string text = redact(value);
    if (variable.ends_with("_FILE")) {
        return value.empty() || (value.starts_with('/') && text == value) ? value : "<path>";
    }
    const std::string start = significant_prefix(variable, value);
    return text.starts_with(start) ? text : start + "<word-1>";
}

}  // namespace

Snapshot redacted(Snapshot snapshot) {
    // A machine called cuda or nvidia must not change what UCX_TLS=cuda or nvidia.ko means.
    std::string host = std::exchange(snapshot.platform.host_name, "");
    host.resize(is_known_word(host.substr(0, host.find('.'))) ? 0 : host.size());
    // The chosen GID or LID follows the comma.
    for (auto& port : snapshot.ports.items) {
        port.detail = port.detail.substr(0, port.state == PortState::ready ? port.detail.find(',') : npos);
    }

    TextRedactor redact_text;
    redact_text.add_host(host, host_alias);
    AddressRedactor redact_address;
    DeviceNames names;
    std::vector<std::string*> quotes;
    const auto sort_text = [&](const std::string& key, std::string& text) {
        if (is_among(name_keys, key)) {
            names.of_devices.push_back(&text);
        } else if (is_among(kept_keys, key)) {
            redact_text.allow(text);
        } else if (!key.ends_with(variable_key)) {
            quotes.push_back(&text);
        }
    };
    FieldVisitor{sort_text, std::ref(redact_address)}.visit(snapshot);

    for (auto& [name, variable] : snapshot.job.variables) {
        if (name == "NVSHMEM_HCA_PREFIX") {
            names.substring = &variable.value;
        } else if (lists_devices(name)) {
            names.lists.push_back(&variable.value);
        } else {
            variable.value = redacted_setting(name, variable.value, host);
        }
    }
    redact_names(names, host);
    for (auto* quote : quotes) {
        *quote = redact_text(*quote);
    }
    return snapshot;
}

}  // namespace peermem

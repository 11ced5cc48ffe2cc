#include "machine/net/port_counters.hpp"

#include <array>

#include "os/text.hpp"

namespace peermem {
namespace {

constexpr std::array<std::string_view, 8> link_damage{"excessive_buffer_overrun_errors",
                                                      "link_downed",
                                                      "link_error_recovery",
                                                      "local_link_integrity_errors",
                                                      "port_rcv_errors",
                                                      "port_rcv_remote_physical_errors",
                                                      "rx_icrc_encapsulated",
                                                      "symbol_error"};

// Counter names differ between drivers. Match only at the start of a word, so that "deferred" does not match "err".
bool counts_errors(const std::string& name) {
    return counts_link_damage(name) ||
           contains_any("_" + name, {"_err", "_discard", "_drop", "_out_of_", "_duplicate_request", "_retrans", "_cnp",
                                     "_ecn_marked"});
}

std::map<std::string, uint64_t> read_counters(const fs::path& root, const std::string& device, uint8_t port) {
    std::map<std::string, uint64_t> values;
    for (const char* kind : {"counters", "hw_counters"}) {
        const fs::path directory = root / "sys/class/infiniband" / device / "ports" / std::to_string(port) / kind;
        for (const auto& name : list_directory(directory)) {
            if (const auto value = parse_number<uint64_t>(counts_errors(name) ? read_value(directory / name) : "")) {
                values[name] = *value;
            }
        }
    }
    return values;
}

}  // namespace

bool counts_link_damage(std::string_view counter) {
    return contains(link_damage, counter);
}

std::map<std::string, uint64_t> read_error_counters(const fs::path& root, const std::string& device, uint8_t port) {
    // The name may have come from another machine, so it is never a path.
    const bool exists = contains(list_directory(root / "sys/class/infiniband"), device);
    return exists ? read_counters(root, device, port) : std::map<std::string, uint64_t>();
}

std::map<std::string, uint64_t> read_port_history(const fs::path& root, const RdmaDevice& device,
                                                  const RdmaPort& port) {
    auto values = read_counters(root, device.name, port.number);
    const std::string interface = port.is_ethernet ? port.interface() : "";
    for (const fs::path file : {"carrier_down_count", "statistics/rx_crc_errors"}) {
        const std::string text = interface.empty() ? "" : read_value(root / "sys/class/net" / interface / file);
        if (const auto value = parse_number<uint64_t>(text)) {
            values[file.filename()] = *value;
        }
    }
    return values;
}

}  // namespace peermem

#pragma once

#include <cstdint>

#include "machine/pci/pci.hpp"
#include "os/files.hpp"
#include "os/handle.hpp"

namespace peermem {

struct KernelRecord {
    // Since boot.
    uint64_t seconds = 0;
    std::string text;
};

// Reads /dev/kmsg, which usually needs root, or a copy of it. Like dmesg, starts where the log was last cleared.
class KernelLog {
public:
    explicit KernelLog(const fs::path& root);

    [[nodiscard]] bool is_readable() const { return bool(device_); }
    void skip_to_end();
    // Returns the records that were logged since the last call.
    std::vector<KernelRecord> read_records();

private:
    Fd device_;
};

inline constexpr size_t max_messages_about_a_device = 64;
// Returns the first messages that name any of these PCI functions.
std::vector<std::string> messages_about(const std::vector<PciAddress>& devices,
                                        const std::vector<KernelRecord>& records);

}  // namespace peermem

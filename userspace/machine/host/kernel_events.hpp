#pragma once

// What the kernel has logged about the machine as a whole.

#include "machine/host/kernel_log.hpp"
#include "os/enum_names.hpp"

namespace peermem {

enum class KernelEventKind { slot_power, keys_exhausted, duplicate_symbol, client_blocked };
constexpr auto names_of(KernelEventKind /*tag*/) {
    return std::array{"slot-power", "keys-exhausted", "duplicate-symbol", "client-blocked"};
}

struct KernelEvent {
    KernelEventKind kind = KernelEventKind::slot_power;
    KernelRecord record;
};

// The last record of each kind.
std::vector<KernelEvent> notable_events(const std::vector<KernelRecord>& records);

}  // namespace peermem

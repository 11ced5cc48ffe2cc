#pragma once

#include "machine/host/kernel_log.hpp"
#include "worker/verbs/adapter.hpp"

namespace peermem {

// Tells what the adapters and the kernel have reported while a transfer ran. A failed completion or a timeout looks the
// same whether the GPU's path is blocked or the adapter has died.
class AdapterWatch {
public:
    explicit AdapterWatch(Adapters& adapters) : adapters_(adapters) {}

    // What came before this call explains no later failure.
    void restart();
    [[nodiscard]] bool has_died(const DeviceRef& device);
    void explain(Outcome& outcome, const DeviceRef& device);

private:
    Adapters& adapters_;
    KernelLog log_{"/"};
    std::vector<KernelRecord> records_;
};

}  // namespace peermem

#pragma once

// NVML answers questions about a GPU without opening a context on it. A container may lack it.

#include "machine/pci/pci.hpp"
#include "os/library.hpp"
#include "worker/driver_call.hpp"

namespace peermem {

// Whether the function exists and has succeeded. The arguments must have the exact types of its parameters.
template <class... Arguments>
bool call_nvml(const char* name, Arguments... arguments) {
    const DriverCall call("a call into NVML");
    auto* function = Library("libnvidia-ml.so.1").find<int(Arguments...)>(name);
    return function != nullptr && function(arguments...) == 0;
}

class NvmlDevice {
public:
    explicit NvmlDevice(const PciAddress& address) {
        static const bool is_started = call_nvml("nvmlInit_v2");
        is_found_ = is_started && call_nvml("nvmlDeviceGetHandleByPciBusId_v2", address.text().c_str(), &handle_);
    }

    template <class... Arguments>
    bool query(const char* name, Arguments... arguments) const {
        return is_found_ && call_nvml(name, handle_, arguments...);
    }

private:
    void* handle_ = nullptr;
    bool is_found_ = false;
};

}  // namespace peermem

#pragma once

#include <string>
#include <vector>

namespace peermem {

// Pointers to all strings in a snapshot that name network interfaces or RDMA devices.
struct DeviceNames {
    std::vector<std::string*> of_devices;
    // Values such as NCCL_IB_HCA's, in the syntax of NCCL, Gloo, NVSHMEM or UCX.
    std::vector<std::string*> lists;
    // A value that is looked for anywhere in a device's name, or null.
    std::string* substring = nullptr;
};

// Replaces non-standard names so that each value still selects the same devices. Prefix relations are preserved: wg and
// wg-acme become wg and wg<name-1>.
void redact_names(const DeviceNames& names, const std::string& host);

}  // namespace peermem

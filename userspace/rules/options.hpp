#pragma once

#include "findings/diagnosis.hpp"
#include "protocol/result.hpp"
#include "topology/selection.hpp"

namespace peermem {

// The user's options for a check.
struct CheckOptions : Selection {
    bool passive = false;
    // A passive check that uses only sysfs, and includes the devices that this process cannot open.
    bool whole_node = false;
    bool load = true;
    std::vector<Path> required;
    // Either GPUDirect path satisfies this requirement.
    bool requires_gpudirect = false;
    unsigned expected_gpus = 0;
    unsigned expected_nics = 0;
    double expected_gbps = 0;
    bool expects_ibgda = false;
    bool expects_gdrcopy = false;
    Policy policy;

    [[nodiscard]] bool requires_path(Path path) const { return contains(required, path); }
};

}  // namespace peermem

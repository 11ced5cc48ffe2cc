#pragma once

#include "rules/rule.hpp"

namespace peermem {

// `explain` uses these functions for the same messages. `xid_fault` returns nullopt for an application error.
std::optional<Finding> xid_fault(unsigned code, const std::string& gpu, std::string_view message);
Finding adapter_fault(DeviceEventKind kind, const std::string& adapter);

}  // namespace peermem

#pragma once

#include "rules/rule.hpp"

namespace peermem {

// `explain` judges the same messages by these. There is no fault for an Xid that only a program causes.
std::optional<Finding> xid_fault(unsigned code, const std::string& gpu, std::string_view message);
Finding adapter_fault(DeviceEventKind kind, const std::string& adapter);

}  // namespace peermem

#pragma once

// Two ways to tell whether a kernel's module is out of date: a quick one and a thorough one.

#include <string>

namespace peermem {

// Changes whenever a file that matters is touched, added or removed. Opens no module.
std::string stamp_of(const std::string& kernel);
// Changes only with the content of what the module is built from. CRCs would not do: some
// kernels have none, and a kernel can be replaced under the same name.
std::string fingerprint_of(const std::string& kernel);

}  // namespace peermem

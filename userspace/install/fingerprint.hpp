#pragma once

// Two ways to tell whether a kernel's module is out of date: a quick one and a thorough one.

#include <string>

namespace peermem {

// The stamp changes whenever a relevant file is touched, added or removed. Computing it opens no module.
std::string stamp_of(const std::string& kernel);
// The fingerprint changes only with the content of the build's inputs. Symbol CRCs are not enough: some kernels have
// none, and a kernel can be replaced under the same name.
std::string fingerprint_of(const std::string& kernel);

}  // namespace peermem

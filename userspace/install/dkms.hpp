#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "os/deadline.hpp"

namespace peermem {

// These return the lines that say why they failed, and none on success.
std::vector<std::string> dkms_rebuild(const std::string& kernel, const Deadline& deadline);
std::vector<std::string> dkms_remove(const std::string& kernel, const Deadline& deadline);
std::vector<std::string> index_modules(const std::string& kernel, const Deadline& deadline);

// The first errors of a build log, or else its end.
std::vector<std::string> deciding_lines(std::string_view log);

}  // namespace peermem

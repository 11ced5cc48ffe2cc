#pragma once

#include <string>
#include <vector>

namespace peermem {

// Runs one of the system's network tools, for at most a minute, and returns what it prints. Throws Error if it fails.
std::string run_network_tool(const std::vector<std::string>& command);
bool has_network_tool(const std::string& name);

}  // namespace peermem

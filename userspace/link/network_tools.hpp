#pragma once

#include <map>
#include <string>
#include <thread>
#include <vector>

#include "machine/net/ip_address.hpp"
#include "os/files.hpp"

namespace peermem {

// Runs one of the system's network tools, for at most a minute, and returns what it prints. Throws Error if it fails.
std::string run_network_tool(const std::vector<std::string>& command);
bool has_network_tool(const std::string& name);

// The running state of a network interface.

// A ConnectX takes several seconds to train its link.
inline constexpr std::chrono::seconds carrier_limit{20};

fs::path interface_directory(const std::string& interface);
bool is_administratively_up(const std::string& interface);
bool has_address(const std::string& interface, const IpAddress& address);

// Relative to /proc/sys.
std::string sysctl_name(const std::string& interface, const std::string& setting);
// Throws std::system_error.
void set_sysctls(const std::string& interface, const std::map<std::string, std::string>& values);

template <class Condition>
bool holds_within(std::chrono::seconds limit, Condition condition) {
    for (const Deadline deadline(limit); !condition(); std::this_thread::sleep_for(std::chrono::milliseconds(200))) {
        if (deadline.expired()) {
            return false;
        }
    }
    return true;
}

}  // namespace peermem

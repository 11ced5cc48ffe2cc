#pragma once

#include "cli/arguments.hpp"
#include "transfer/remote.hpp"

namespace peermem {

// The flags of `transfer` and `cluster` as they were typed. An empty one was not given.
struct TransferFlags {
    RemoteShell remote;
    std::vector<std::string> paths;
    std::vector<std::string> allocations;
    std::vector<std::string> operations;
    std::vector<std::string> directions;
    std::vector<std::string> sizes;
    std::string duration;
    std::string gid_index;
    std::string mtu;
    std::string pkey;
    std::string service_level;
    std::string traffic_class;
    std::string queues;
    bool latency = false;
};

// Sets the transfer's options, the required paths and, if none was given, the timeout. Throws Error.
void settle_transfer(const TransferFlags& flags, Arguments& arguments);

}  // namespace peermem

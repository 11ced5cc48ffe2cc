#pragma once

// A transfer has two ends, each in a worker. This is what they are told, and tell each other.

#include <chrono>
#include <vector>

#include "machine/net/rdma_devices.hpp"
#include "protocol/pattern.hpp"
#include "protocol/result.hpp"

namespace peermem {

// After this long without progress a worker gives up by itself, and says why.
inline constexpr std::chrono::seconds max_engine_wait{35};

// Each stream has this many slots: one being filled, one being compared, and two on the wire.
inline constexpr size_t slot_count = 4;
inline constexpr size_t max_streams = 16;
inline constexpr size_t max_endpoints = 64;
inline constexpr uint32_t max_messages_per_pass = 1024;
inline constexpr uint32_t max_message_bytes = 64U << 20;
inline constexpr uint32_t slot_alignment = 4096;
inline constexpr std::chrono::seconds max_duration{86400};

// Connection parameters that the user or NCCL's settings require.
struct Preferences {
    std::optional<uint8_t> gid_index;
    std::optional<uint16_t> mtu;
    std::optional<uint16_t> pkey;
    std::optional<uint8_t> service_level;
    std::optional<uint8_t> traffic_class;
    // NCCL_IB_GID_INDEX, which applies only on a RoCE port that has that entry, and only without `gid_index`.
    std::optional<uint8_t> job_gid_index{};
    bool offers_ece = true;
    // The other end is the same port, so any partition will do.
    bool is_loopback = false;
};

struct Layout {
    // Zero for as many as there are CPUs to spare.
    uint32_t streams = 0;
    uint32_t slot_bytes = 0;
    uint32_t messages_per_pass = 1;
    // The range starts and ends inside a page, so that an error in rounding moves the wrong bytes.
    bool misaligned = false;
};

struct EndpointSpec {
    Path path = Path::host;
    Allocation allocation = Allocation::plain;
    DeviceRef device;
    Layout layout;
    Preferences preferences{};
};

struct MemoryRegionRef {
    uint64_t address = 0;
    uint32_t key = 0;
};

struct QpNumbers {
    uint32_t data_qpn = 0;
    uint32_t control_qpn = 0;
};

// Enhanced connection establishment: the vendor's options, such as adaptive routing, that a queue pair supports.
struct Ece {
    uint32_t vendor = 0;
    uint32_t options = 0;
};

// All that the other end needs to reach this one.
struct ConnectionInfo {
    bool is_ethernet = false;
    bool needs_global_route = false;
    uint16_t lid = 0;
    uint16_t mtu = 0;
    std::vector<Gid> gids;
    // In the order of the port's table.
    std::vector<uint16_t> pkeys;
    uint8_t max_rd_atomic = 1;
    uint32_t psn = 0;
    std::vector<QpNumbers> streams;
    uint32_t slot_bytes = 0;
    uint32_t messages_per_pass = 1;
    MemoryRegionRef slots;
    MemoryRegionRef control_blocks;
    std::optional<Ece> ece;
    // Why the endpoint did not use Data Direct, although that was requested.
    std::string data_direct_problem;
};

// How one end reaches the other.
struct AddressVector {
    uint8_t gid_index = 0;
    IpAddress remote_gid;
    uint16_t pkey_index = 0;
    uint16_t mtu = 0;
};

// One step, for one end.
struct Task {
    uint32_t endpoint = 0;
    Step step;
    Seed seed{};
    // The task stops at whichever of these two limits it reaches first.
    uint32_t milliseconds = 0;
    uint64_t passes = 0;
    // The maximum number of messages in a pass, or zero for no limit.
    uint32_t max_messages = 0;
};

// Of two outcomes, the one that says more about the cause: an error at one end makes the other fail too.
const Outcome& root_failure(const Outcome& one, const Outcome& other);
// Combines both ends' outcomes of one step. The result is ok only if the receiver compared all that the sender counted.
Outcome combine(const Outcome& sender, const Outcome& receiver);

}  // namespace peermem

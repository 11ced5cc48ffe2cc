#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "machine/survey.hpp"

namespace peermem {

enum class Path { peer_memory, pinned_host, host };
constexpr auto names_of(Path /*tag*/) {
    return std::array{"peer-memory", "pinned-host", "host"};
}

enum class Operation { write, read };
constexpr auto names_of(Operation /*tag*/) {
    return std::array{"write", "read"};
}

// As seen from the memory under test. The other end is always ordinary host memory.
enum class Direction { in, out };
constexpr auto names_of(Direction /*tag*/) {
    return std::array{"in", "out"};
}

enum class Status { unavailable, timeout, failed, ok };
constexpr auto names_of(Status /*tag*/) {
    return std::array{"unavailable", "timeout", "failed", "ok"};
}

enum class Stage { not_started, allocate, connect, registration, copy, transfer, verify, release };
constexpr auto names_of(Stage /*tag*/) {
    return std::array{"not-started", "allocate", "connect", "registration", "copy", "transfer", "verify", "release"};
}

// Each operation in each direction.
inline constexpr size_t transfers_per_job = 4;
// Both buffers together fit under the common memlock limit of 8 MiB.
inline constexpr size_t message_size = size_t{64} << 10;
inline constexpr size_t message_count = 32;

// One kind of memory, through one port.
struct Job {
    Path path = Path::host;
    std::string nic;
    uint8_t port = 1;
    std::optional<PciAddress> gpu;

    bool operator==(const Job&) const = default;
};

struct TransferResult {
    Job job;
    Operation operation = Operation::write;
    Direction direction = Direction::in;
    Status status = Status::unavailable;
    // How far it got.
    Stage stage = Stage::not_started;
    int error_number = 0;
    std::string detail;
    uint64_t bytes = 0;
    uint64_t bytes_verified = 0;
    double gbps = 0;
};

}  // namespace peermem

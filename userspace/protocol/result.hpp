#pragma once

#include <cerrno>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "machine/probe.hpp"

namespace peermem {

enum class Path { peer_memory, dma_buf, pinned_host, host };
constexpr auto names_of(Path /*tag*/) {
    return std::array{"peer-memory", "dma-buf", "pinned-host", "host"};
}

constexpr bool is_gpudirect(Path path) {
    return path == Path::peer_memory || path == Path::dma_buf;
}

// Of GPU memory: cuMemAlloc, or cuMemCreate.
enum class Allocation { plain, vmm };
constexpr auto names_of(Allocation /*tag*/) {
    return std::array{"plain", "vmm"};
}

enum class Operation { write, read, send };
constexpr auto names_of(Operation /*tag*/) {
    return std::array{"write", "read", "send"};
}

// The way that the bytes go, as seen from the memory under test on this machine.
enum class Direction { in, out };
constexpr auto names_of(Direction /*tag*/) {
    return std::array{"in", "out"};
}

constexpr Direction opposite(Direction direction) {
    return direction == Direction::in ? Direction::out : Direction::in;
}

enum class Status { unavailable, timeout, failed, ok };
constexpr auto names_of(Status /*tag*/) {
    return std::array{"unavailable", "timeout", "failed", "ok"};
}

// After `registration` the path exists, and any error is its failure.
enum class Stage { not_started, allocate, connect, route, registration, copy, transfer, verify, release };
constexpr auto names_of(Stage /*tag*/) {
    return std::array{"not-started", "allocate", "connect", "route",  "registration",
                      "copy",        "transfer", "verify",  "release"};
}

// What made and compared the pattern. `copy` is the CPU too, on a copy of GPU memory.
enum class Verifier { cpu, gpu, copy };
constexpr auto names_of(Verifier /*tag*/) {
    return std::array{"cpu", "gpu", "copy"};
}

// Where the cause of a failure lies.
enum class Where { here, there, both, network, agent, unknown };
constexpr auto names_of(Where /*tag*/) {
    return std::array{"here", "there", "both", "network", "agent", "unknown"};
}

// What the adapter or the kernel reported while a transfer failed. A later one outweighs an earlier one.
enum class AdapterEvent { none, iommu_fault, link_down, fatal };
constexpr auto names_of(AdapterEvent /*tag*/) {
    return std::array{"none", "iommu-fault", "link-down", "fatal"};
}

// Which of the adapter's accesses to GPU memory have failed, where the receiver could tell.
enum class FailedAccess { unknown, writes, reads, both };
constexpr auto names_of(FailedAccess /*tag*/) {
    return std::array{"unknown", "writes", "reads", "both"};
}

// Host memory through the same ports, after other memory has failed.
enum class ControlAfterwards { not_repeated, passed, failed, unfinished };

struct DeviceRef {
    std::string nic;
    uint8_t port = 1;
    std::optional<PciAddress> gpu;
    // A dma-buf of that GPU goes through the adapter's Data Direct function.
    bool data_direct = false;

    [[nodiscard]] std::string label() const { return nic + ":" + std::to_string(port); }
    bool operator==(const DeviceRef&) const = default;
};

// One kind of memory, through one port.
struct TransferSpec {
    Path path = Path::host;
    DeviceRef local;
    // If this is absent, the other end is ordinary host memory behind the same port.
    std::optional<DeviceRef> remote{};
    Allocation allocation = Allocation::plain;
    // Set where the two machines have no GPUDirect path in common, and each uses its own.
    std::optional<Path> remote_path{};
    // In a loopback, the other end is the same kind of GPU memory instead, so that no CPU limits the rate.
    bool stays_on_the_gpu = false;

    [[nodiscard]] Path remote_end_path() const { return remote_path.value_or(path); }
    [[nodiscard]] bool wants_data_direct() const { return path == Path::dma_buf && local.data_direct; }
    [[nodiscard]] bool remote_wants_data_direct() const {
        return remote && remote_end_path() == Path::dma_buf && remote->data_direct;
    }
    bool operator==(const TransferSpec&) const = default;
};

struct Step {
    Operation operation = Operation::write;
    Direction direction = Direction::in;
    uint32_t size = 64U << 10;
    // One message at a time.
    bool latency = false;

    bool operator==(const Step&) const = default;
};

// From posting one message to its completion, in microseconds.
struct Latency {
    double p50 = 0;
    double p99 = 0;
    double p999 = 0;
    double max = 0;
};

// What one end saw of one request, or both ends together.
struct Outcome {
    Status status = Status::unavailable;
    // The last stage that the transfer reached.
    Stage stage = Stage::not_started;
    int error_number = 0;
    std::string detail{};
    uint64_t bytes = 0;
    uint64_t bytes_verified = 0;
    double seconds = 0;
    int completion_status = 0;
    // A message of one byte got through.
    bool handshake_done = false;
    // The share of the time that went into the pattern. Near 1 it is the pattern that limits the rate.
    double pattern_share = 0;
    Verifier verifier = Verifier::cpu;
    // Why the GPU did not compare the bytes itself.
    std::string copy_reason{};
    std::optional<Latency> latency{};
    uint32_t streams = 1;
    // The worker had more threads than CPUs to run them.
    bool lacks_cpus = false;
    FailedAccess failed_access = FailedAccess::unknown;
    AdapterEvent adapter_event = AdapterEvent::none;
    // The kernel's messages that name the adapter, from the time of a failure.
    std::vector<std::string> kernel_messages{};

    // The adapter or its link went away, whatever kind of memory was being transferred.
    [[nodiscard]] bool lost_its_adapter() const { return adapter_event >= AdapterEvent::link_down; }
    // Writes that never arrive are a blocked path, and not corruption.
    [[nodiscard]] bool has_wrong_bytes() const {
        return !is_ok() && stage == Stage::verify && failed_access == FailedAccess::unknown;
    }
    [[nodiscard]] bool is_ok() const { return status == Status::ok; }
    [[nodiscard]] bool went_wrong() const { return status == Status::failed || status == Status::timeout; }
    // The transfer neither passed nor failed, and says nothing about the machine.
    [[nodiscard]] bool is_unfinished() const { return status == Status::unavailable && stage == Stage::not_started; }
    [[nodiscard]] double gbps() const { return seconds > 0 ? 8e-9 * static_cast<double>(bytes_verified) / seconds : 0; }
};

// The kernel found no way to the other end's address.
inline bool found_no_route(const Outcome& outcome) {
    return outcome.stage == Stage::route && !outcome.is_ok() && outcome.error_number != 0;
}

// It was cut short, or met a limit of this process. That blames no hardware.
inline bool was_not_finished(const Outcome& result) {
    const int error = result.error_number;
    return result.is_unfinished() || error == EMFILE || error == ENFILE ||
           (error == ENOMEM && result.stage == Stage::allocate);
}

inline Outcome unfinished(std::string why) {
    return {Status::unavailable, Stage::not_started, 0, std::move(why)};
}

// What this end's packets carried.
struct WireSettings {
    uint8_t gid_index = 0;
    uint16_t mtu = 0;
    uint16_t pkey = 0;
    uint8_t service_level = 0;
    uint8_t traffic_class = 0;
    bool uses_ece = false;
};

struct TransferResult : Outcome {
    TransferSpec spec;
    Step step{};
    Where where = Where::here;
    // Absent if the ends were never connected.
    std::optional<WireSettings> wire{};
    // Why an end that was to use Data Direct has used an ordinary dma-buf, or empty.
    std::string data_direct_problem{};
    std::string remote_data_direct_problem{};
    // Transfers of one path and step ran at the same time if this is the same.
    size_t group = 0;
    ControlAfterwards control_afterwards = ControlAfterwards::not_repeated;

    [[nodiscard]] bool used_data_direct() const {
        return spec.wants_data_direct() && wire && data_direct_problem.empty();
    }
    [[nodiscard]] bool remote_used_data_direct() const {
        return spec.remote_wants_data_direct() && wire && remote_data_direct_problem.empty();
    }
};

}  // namespace peermem

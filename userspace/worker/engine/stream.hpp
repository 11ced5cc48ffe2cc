#pragma once

// The engine. A stream is one thread at each end, moving passes through a ring of slots:
//
//   receiver: posts its receives, grants the slot      sender: fills it, and posts it in one chain
//   receiver: gets its completion, flushes, compares, and grants the slot again
//
// For a READ the sender only says that the slot is ready, and the receiver posts the chain.

#include <infiniband/verbs.h>

#include <atomic>

#include "os/deadline.hpp"
#include "protocol/endpoint.hpp"
#include "worker/engine/pattern_buffer.hpp"

namespace peermem {

// The other end WRITEs control messages here. One byte cannot be torn, and needs no posted receive.
struct alignas(64) ControlBlock {
    enum class ControlMessage : uint8_t { none, go, stop };

    std::array<std::atomic<ControlMessage>, slot_count> credits{};
    std::array<std::atomic<ControlMessage>, slot_count> ready{};
    std::atomic<ControlMessage> handshake{};
    // A pass has arrived, and no credit follows it.
    std::atomic<ControlMessage> arrived{};
    // The source of this end's control messages, and the target of its flush.
    ControlMessage go = ControlMessage::go;
    ControlMessage stop = ControlMessage::stop;
    uint8_t flushed = 0;
};

inline constexpr uint32_t max_control_messages = slot_count + 2;

struct Slots {
    MemoryRegionRef area;
    uint32_t slot_bytes = 0;
};

struct StreamContext {
    ibv_cq* completions = nullptr;
    ibv_qp* data = nullptr;
    // Separate from the data, so that a control message never waits behind it.
    ibv_qp* control = nullptr;
    // Connected to itself. Null for host memory, where a completion cannot overtake its data.
    ibv_qp* flush = nullptr;
    ControlBlock* control_block = nullptr;
    uint32_t control_lkey = 0;
    MemoryRegionRef remote_control_block;
    Slots slots;
    uint32_t flush_key = 0;
    // Where the slots begin, as an offset into the pattern buffer.
    size_t slots_offset = 0;
    Slots remote_slots;
    uint32_t max_messages = 1;
    // A software device needs the CPU that we would spin on.
    bool in_software = false;
    // Another stream needs that CPU too.
    bool shares_its_cpu = false;
};

// Shared by the streams of one end and by whoever watches them.
struct Signals {
    std::atomic<bool> abandoned{};
    std::atomic<bool> winding_down{};
};

struct StreamProgress {
    std::atomic<uint64_t> bytes{};
    std::atomic<Stage> stage{Stage::copy};
};

struct StreamResult {
    // All but the times and the wrong bytes, which are added up over the streams.
    Outcome outcome;
    Deadline::Clock::time_point started;
    Deadline::Clock::time_point ended;
    // Its offsets are those of the pattern buffer.
    std::optional<Mismatch> mismatch;
    // False if every pass with a mismatch has left its slot just as it was.
    bool has_garbled_bytes = false;
};

// The task's size must fit into both ends' slots.
StreamResult run_stream(const StreamContext& context, PatternBuffer& buffer, const Task& task, uint32_t index,
                        Signals& signals, StreamProgress& progress);

}  // namespace peermem

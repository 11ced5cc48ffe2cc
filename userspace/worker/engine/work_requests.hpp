#pragma once

#include "worker/engine/stream.hpp"

namespace peermem {

// The id of a work request, which its completion brings back.
enum class Posted : uint64_t { data, receive, control, flush };
inline constexpr size_t posted_kinds = 4;

// Every work request of one step, built once: a slot's are the same in each pass.
class WorkRequests {
public:
    WorkRequests(const StreamContext& context, const Step& step);

    [[nodiscard]] size_t pass_bytes() const { return messages_ * size_; }
    [[nodiscard]] size_t receives_per_pass() const { return receives_.size() / slot_count; }

    // Only its last request is signalled.
    ibv_send_wr& pass(size_t slot) { return requests_[slot * messages_]; }
    ibv_recv_wr& receives(size_t slot) { return receives_[slot * receives_per_pass()]; }
    // These two share one request, which is valid until the next call.
    ibv_send_wr& control_message(const std::atomic<ControlBlock::ControlMessage>& box,
                                 ControlBlock::ControlMessage message);
    ibv_send_wr& flush(size_t slot);

private:
    ibv_send_wr& one_byte(Posted kind, ibv_wr_opcode opcode, const void* local, MemoryRegionRef remote);

    const StreamContext& context_;
    size_t size_;
    size_t messages_;
    std::vector<ibv_sge> pieces_;
    std::vector<ibv_send_wr> requests_;
    std::vector<ibv_recv_wr> receives_;
    ibv_sge single_piece_{};
    ibv_send_wr single_{};
};

}  // namespace peermem

#include "worker/engine/work_requests.hpp"

#include <algorithm>

namespace peermem {
namespace {

size_t messages_per_pass(const StreamContext& context, const Step& step) {
    const uint32_t room = std::min(context.slots.slot_bytes, context.remote_slots.slot_bytes);
    return step.latency ? 1 : std::min(room / step.size, context.max_messages);
}

ibv_wr_opcode opcode_for(Operation operation, bool is_last) {
    // The immediate gives the receiver a completion too.
    if (operation == Operation::write) {
        return is_last ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
    }
    return operation == Operation::read ? IBV_WR_RDMA_READ : IBV_WR_SEND;
}

}  // namespace

WorkRequests::WorkRequests(const StreamContext& context, const Step& step)
    : context_(context),
      size_(step.size),
      messages_(messages_per_pass(context, step)),
      pieces_(slot_count * messages_),
      requests_(pieces_.size()),
      receives_(step.operation == Operation::send ? pieces_.size() : slot_count) {
    for (size_t i = 0; i < pieces_.size(); ++i) {
        const auto address_in = [&](const Slots& slots) {
            return slots.area.address + i / messages_ * slots.slot_bytes + i % messages_ * size_;
        };
        const bool is_last = (i + 1) % messages_ == 0;
        pieces_[i] = {address_in(context.slots), step.size, context.slots.area.key};
        ibv_send_wr& request = requests_[i];
        request.wr_id = static_cast<uint64_t>(Posted::data);
        request.next = is_last ? nullptr : &requests_[i + 1];
        request.sg_list = &pieces_[i];
        request.num_sge = 1;
        request.opcode = opcode_for(step.operation, is_last);
        request.send_flags = is_last ? unsigned{IBV_SEND_SIGNALED} : 0U;
        request.wr.rdma = {address_in(context.remote_slots), context.remote_slots.area.key};
    }
    for (size_t i = 0; i < receives_.size(); ++i) {
        receives_[i].wr_id = static_cast<uint64_t>(Posted::receive);
        if (step.operation == Operation::send) {
            receives_[i].next = (i + 1) % messages_ == 0 ? nullptr : &receives_[i + 1];
            receives_[i].sg_list = &pieces_[i];
            receives_[i].num_sge = 1;
        }
    }
}

ibv_send_wr& WorkRequests::one_byte(Posted kind, ibv_wr_opcode opcode, const void* local, MemoryRegionRef remote) {
    single_piece_ = {reinterpret_cast<uintptr_t>(local), 1, context_.control_lkey};
    single_.wr_id = static_cast<uint64_t>(kind);
    single_.sg_list = &single_piece_;
    single_.num_sge = 1;
    single_.opcode = opcode;
    single_.send_flags = IBV_SEND_SIGNALED;
    single_.wr.rdma = {remote.address, remote.key};
    return single_;
}

ibv_send_wr& WorkRequests::control_message(const std::atomic<ControlBlock::ControlMessage>& box,
                                           ControlBlock::ControlMessage message) {
    const ControlBlock& mine = *context_.control_block;
    const uintptr_t offset = reinterpret_cast<uintptr_t>(&box) - reinterpret_cast<uintptr_t>(&mine);
    return one_byte(Posted::control, IBV_WR_RDMA_WRITE,
                    message == ControlBlock::ControlMessage::go ? &mine.go : &mine.stop,
                    {context_.remote_control_block.address + offset, context_.remote_control_block.key});
}

ibv_send_wr& WorkRequests::flush(size_t slot) {
    return one_byte(Posted::flush, IBV_WR_RDMA_READ, &context_.control_block->flushed,
                    {pieces_[slot * messages_].addr + pass_bytes() - 1, context_.flush_key});
}

}  // namespace peermem

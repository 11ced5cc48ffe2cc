#pragma once

// A stand-in for two connected adapters, in this process. It refuses what a real one would, and counts.

#include <cstring>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <utility>

#include "worker/engine/stream.hpp"

namespace peermem {

class FakeTransport {
public:
    struct Buffer {
        uintptr_t address;
        PatternBuffer& buffer;
    };

    struct Counts {
        uint64_t doorbells = 0;
        uint64_t completions = 0;
        uint64_t control = 0;
    };

    // Moves a message's bytes. Tests replace it to plant faults, or to reach GPU memory.
    std::function<void(uintptr_t to, uintptr_t from, size_t length)> carry = copy_on_host;
    // As with a GPU, bytes then land only when a READ pushes them, long after their completion.
    bool lands_at_the_flush = false;
    bool flushes = true;
    // Set when the engine oversteps a queue, or sends where no receive is posted.
    bool breached = false;
    std::array<Counts, 2> counts{};

    static void copy_on_host(uintptr_t to, uintptr_t from, size_t length) {
        std::memcpy(reinterpret_cast<void*>(to), reinterpret_cast<const void*>(from), length);
    }

    FakeTransport(Buffer first, Buffer second, uint32_t slot_bytes) : buffers_{first, second}, slot_bytes_(slot_bytes) {
        context_.ops.post_send = post_send;
        context_.ops.post_recv = post_receive;
        context_.ops.poll_cq = poll;
        for (size_t end = 0; end < 2; ++end) {
            Side& side = sides_[end];
            side.completions.context = &context_;
            side.completions.cq_context = &side;
            side.wire = this;
            side.end = end;
            for (auto& queue : side.queues) {
                queue.context = &context_;
                queue.qp_context = &side;
            }
        }
    }

    // The first end's tally, and the second's. The task is the first end's.
    std::array<StreamResult, 2> run(const Task& task, bool in_software = true) {
        Task mirrored = task;
        mirrored.step.direction = opposite(task.step.direction);
        auto second = std::async(std::launch::async, [&] { return run_end(1, mirrored, in_software); });
        const StreamResult first = run_end(0, task, in_software);
        return {first, second.get()};
    }

private:
    enum Queue { data, control, flush };
    static constexpr std::array<size_t, 3> depths{slot_count * max_messages_per_pass, max_control_messages, 1};

    struct Completion {
        uint64_t id;
        // A send queue's places are free again only once its completion has been polled.
        size_t queue;
        size_t frees;
    };

    struct Side {
        ControlBlock control_block;
        FakeTransport* wire = nullptr;
        size_t end = 0;
        ibv_cq completions{};
        std::array<ibv_qp, 3> queues{};
        std::array<size_t, 3> occupied{};
        std::array<size_t, 3> unsignalled{};
        std::deque<Completion> completed;
        std::deque<std::pair<uint64_t, uintptr_t>> receives;
        std::deque<std::array<uintptr_t, 3>> in_the_fabric;
    };

    StreamResult run_end(size_t end, const Task& task, bool in_software) {
        Side& side = sides_[end];
        const StreamContext context{&side.completions,
                                    &side.queues[data],
                                    &side.queues[control],
                                    flushes ? &side.queues[flush] : nullptr,
                                    &side.control_block,
                                    0,
                                    {reinterpret_cast<uintptr_t>(&sides_[1 - end].control_block), 0},
                                    {{buffers_[end].address, 0}, slot_bytes_},
                                    0,
                                    0,
                                    {{buffers_[1 - end].address, 0}, slot_bytes_},
                                    max_messages_per_pass,
                                    in_software};
        Signals signals;
        StreamProgress progress;
        return run_stream(context, buffers_[end].buffer, task, 0, signals, progress);
    }

    void land(Side& at, uintptr_t to, uintptr_t from, size_t length) {
        if (lands_at_the_flush) {
            at.in_the_fabric.push_back({to, from, length});
        } else {
            carry(to, from, length);
        }
    }

    void execute(Side& side, size_t queue, const ibv_send_wr& request) {
        Side& remote = sides_[1 - side.end];
        const ibv_sge& piece = *request.sg_list;
        uintptr_t target = request.wr.rdma.remote_addr;
        if (request.opcode == IBV_WR_SEND || request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
            if (remote.receives.empty()) {
                breached = true;
                return;
            }
            target = request.opcode == IBV_WR_SEND ? remote.receives.front().second : target;
            remote.completed.push_back({remote.receives.front().first, data, 0});
            remote.receives.pop_front();
        }
        if (queue == control) {
            ++counts[side.end].control;
            reinterpret_cast<std::atomic<ControlBlock::ControlMessage>*>(target)->store(
                *reinterpret_cast<ControlBlock::ControlMessage*>(piece.addr));
        } else if (queue == flush) {
            for (; !side.in_the_fabric.empty(); side.in_the_fabric.pop_front()) {
                std::apply(carry, side.in_the_fabric.front());
            }
        } else if (request.opcode == IBV_WR_RDMA_READ) {
            land(side, piece.addr, target, piece.length);
        } else {
            land(remote, target, piece.addr, piece.length);
        }
    }

    static int post_send(ibv_qp* queue_pair, ibv_send_wr* request, ibv_send_wr** /*refused*/) {
        Side& side = *static_cast<Side*>(queue_pair->qp_context);
        FakeTransport& wire = *side.wire;
        const std::lock_guard held(wire.lock_);
        const auto queue = static_cast<size_t>(queue_pair - side.queues.data());
        ++wire.counts[side.end].doorbells;
        for (; request != nullptr; request = request->next) {
            wire.breached = wire.breached || ++side.occupied[queue] > depths[queue];
            ++side.unsignalled[queue];
            wire.execute(side, queue, *request);
            if ((request->send_flags & IBV_SEND_SIGNALED) != 0) {
                side.completed.push_back({request->wr_id, queue, std::exchange(side.unsignalled[queue], 0)});
            }
        }
        return 0;
    }

    static int post_receive(ibv_qp* queue_pair, ibv_recv_wr* request, ibv_recv_wr** /*refused*/) {
        Side& side = *static_cast<Side*>(queue_pair->qp_context);
        const std::lock_guard held(side.wire->lock_);
        ++side.wire->counts[side.end].doorbells;
        for (; request != nullptr; request = request->next) {
            side.receives.emplace_back(request->wr_id, request->num_sge > 0 ? request->sg_list->addr : 0);
        }
        side.wire->breached = side.wire->breached || side.receives.size() > depths[data];
        return 0;
    }

    static int poll(ibv_cq* queue, int max_value, ibv_wc* found) {
        Side& side = *static_cast<Side*>(queue->cq_context);
        const std::lock_guard held(side.wire->lock_);
        int count = 0;
        for (; count < max_value && !side.completed.empty(); side.completed.pop_front(), ++count) {
            const Completion& next = side.completed.front();
            side.occupied[next.queue] -= next.frees;
            found[count] = {};
            found[count].wr_id = next.id;
        }
        side.wire->counts[side.end].completions += static_cast<uint64_t>(count);
        return count;
    }

    std::array<Side, 2> sides_;
    std::array<Buffer, 2> buffers_;
    uint32_t slot_bytes_;
    ibv_context context_{};
    std::mutex lock_;
};

// Both ends in host memory.
struct HostRig {
    explicit HostRig(uint32_t slot_bytes)
        : first(slot_count * slot_bytes),
          second(first.size()),
          wire({reinterpret_cast<uintptr_t>(first.data()), first_painter},
               {reinterpret_cast<uintptr_t>(second.data()), second_painter}, slot_bytes) {}

    std::vector<uint8_t> first;
    std::vector<uint8_t> second;
    HostPatternBuffer first_painter{first};
    HostPatternBuffer second_painter{second};
    FakeTransport wire;
};

inline Task task_of(Step step, uint64_t passes) {
    return {0, step, fresh_seed(), 1000 * 1000, passes};
}

}  // namespace peermem

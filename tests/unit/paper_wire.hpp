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

class PaperWire {
public:
    struct Buffer {
        uintptr_t address;
        Painter& painter;
    };

    struct Counts {
        uint64_t doorbells = 0;
        uint64_t completions = 0;
        uint64_t notes = 0;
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

    PaperWire(Buffer first, Buffer second, uint32_t slot_bytes) : buffers_{first, second}, slot_bytes_(slot_bytes) {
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
    std::array<Tally, 2> run(const Task& task, bool in_software = true) {
        Task mirrored = task;
        mirrored.step.direction = opposite(task.step.direction);
        auto second = std::async(std::launch::async, [&] { return run_end(1, mirrored, in_software); });
        const Tally first = run_end(0, task, in_software);
        return {first, second.get()};
    }

private:
    enum Queue { data, notes, flush };
    static constexpr std::array<size_t, 3> depths{slot_count * most_messages_per_pass, most_notes_in_flight, 1};

    struct Completion {
        uint64_t id;
        // A send queue's places are free again only once its completion has been polled.
        size_t queue;
        size_t frees;
    };

    struct Side {
        Mailbox mailbox;
        PaperWire* wire = nullptr;
        size_t end = 0;
        ibv_cq completions{};
        std::array<ibv_qp, 3> queues{};
        std::array<size_t, 3> occupied{};
        std::array<size_t, 3> unsignalled{};
        std::deque<Completion> completed;
        std::deque<std::pair<uint64_t, uintptr_t>> receives;
        std::deque<std::array<uintptr_t, 3>> in_the_fabric;
    };

    Tally run_end(size_t end, const Task& task, bool in_software) {
        Side& side = sides_[end];
        const Wiring wiring{&side.completions,
                            &side.queues[data],
                            &side.queues[notes],
                            flushes ? &side.queues[flush] : nullptr,
                            &side.mailbox,
                            0,
                            {reinterpret_cast<uintptr_t>(&sides_[1 - end].mailbox), 0},
                            {{buffers_[end].address, 0}, slot_bytes_},
                            0,
                            0,
                            {{buffers_[1 - end].address, 0}, slot_bytes_},
                            most_messages_per_pass,
                            in_software};
        Signals signals;
        Gauges gauges;
        return run_stream(wiring, buffers_[end].painter, task, 0, signals, gauges);
    }

    void land(Side& at, uintptr_t to, uintptr_t from, size_t length) {
        if (lands_at_the_flush) {
            at.in_the_fabric.push_back({to, from, length});
        } else {
            carry(to, from, length);
        }
    }

    void execute(Side& side, size_t queue, const ibv_send_wr& request) {
        Side& far = sides_[1 - side.end];
        const ibv_sge& piece = *request.sg_list;
        uintptr_t remote = request.wr.rdma.remote_addr;
        if (request.opcode == IBV_WR_SEND || request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
            if (far.receives.empty()) {
                breached = true;
                return;
            }
            remote = request.opcode == IBV_WR_SEND ? far.receives.front().second : remote;
            far.completed.push_back({far.receives.front().first, data, 0});
            far.receives.pop_front();
        }
        if (queue == notes) {
            ++counts[side.end].notes;
            reinterpret_cast<std::atomic<Mailbox::Note>*>(remote)->store(*reinterpret_cast<Mailbox::Note*>(piece.addr));
        } else if (queue == flush) {
            for (; !side.in_the_fabric.empty(); side.in_the_fabric.pop_front()) {
                std::apply(carry, side.in_the_fabric.front());
            }
        } else if (request.opcode == IBV_WR_RDMA_READ) {
            land(side, piece.addr, remote, piece.length);
        } else {
            land(far, remote, piece.addr, piece.length);
        }
    }

    static int post_send(ibv_qp* queue_pair, ibv_send_wr* request, ibv_send_wr** /*refused*/) {
        Side& side = *static_cast<Side*>(queue_pair->qp_context);
        PaperWire& wire = *side.wire;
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

    static int poll(ibv_cq* queue, int most, ibv_wc* found) {
        Side& side = *static_cast<Side*>(queue->cq_context);
        const std::lock_guard held(side.wire->lock_);
        int count = 0;
        for (; count < most && !side.completed.empty(); side.completed.pop_front(), ++count) {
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
    HostPainter first_painter{first};
    HostPainter second_painter{second};
    PaperWire wire;
};

inline Task task_of(Step step, uint64_t passes) {
    return {0, step, fresh_seed(), 1000 * 1000, passes};
}

}  // namespace peermem

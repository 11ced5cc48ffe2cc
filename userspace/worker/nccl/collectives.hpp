#pragma once

#include "worker/memory.hpp"
#include "worker/nccl/library.hpp"

namespace peermem {

// One rank's side of the collectives. Everything here throws RankFailure, and Failure for what CUDA refuses.
class Collectives {
public:
    using Announce = std::function<void(const std::string& activity)>;

    Collectives(const nccl::Api& api, const StartRanks& request, Announce announce);

    void connect(const nccl::UniqueId& id, Seed seed);
    // Quadruples the size until it is the largest or slow, and then repeats it for the time given.
    CollectiveTiming measure(Collective collective, std::chrono::milliseconds time);
    // Repeats a small all-reduce back to back, as nccl-tests does, so that the wait for the stream hardly counts.
    CollectiveTiming measure_latency(size_t bytes, std::chrono::milliseconds time);

private:
    struct Buffer {
        std::unique_ptr<Memory> memory;
        std::unique_ptr<PatternBuffer> pattern;

        [[nodiscard]] cuda::DevicePointer start() const { return cuda::DevicePointer{memory->address()}; }
    };

    Buffer allocate(size_t bytes);
    // With new contents, verified. Returns the seconds that NCCL took. Only an all-reduce can have several calls,
    // each on a part of the buffers of its own.
    double run(Collective collective, size_t bytes, uint32_t calls = 1);
    // NCCL connects an algorithm in the first call that needs it, so a slow call is repeated before it is believed.
    bool is_slow(Collective collective, size_t bytes);
    CollectiveTiming repeat(Collective collective, size_t bytes, uint32_t batch, std::chrono::milliseconds time);
    void enqueue(Collective collective, Extent extent);
    void verify(Collective collective, size_t bytes);
    [[nodiscard]] Pattern input_of(uint32_t rank) const { return Pattern::of(seed_, rank, pass_); }
    // All ranks must make the same calls, so they decide together. The call is also a barrier.
    bool any_rank_says(bool yes);
    void wait();

    const nccl::Api& api_;
    RankSpec self_;
    uint32_t world_size_;
    size_t max_bytes_;
    Announce announce_;
    GpuContexts contexts_;
    cuda::Owner gpu_;
    cuda::Stream* stream_;
    cuda::DevicePointer vote_;
    Buffer input_;
    Buffer output_;
    // Never destroyed: that can wait for peers that have hung, and the process ends instead.
    nccl::Communicator* communicator_ = nullptr;
    Seed seed_{};
    uint64_t pass_ = 0;
};

}  // namespace peermem

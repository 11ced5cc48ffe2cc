#include "worker/nccl/collectives.hpp"

#include <fmt/core.h>

#include <thread>

#include "os/deadline.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

constexpr auto element_type = nccl::DataType::uint64;
constexpr size_t element_bytes = sizeof(uint64_t);
// The alignment of each rank's block, as in nccl-tests.
constexpr size_t block_alignment = 16;
constexpr size_t growth = 4;
constexpr unsigned calls_to_confirm_slowness = 3;
constexpr size_t max_batch = 32;

}  // namespace

Collectives::Collectives(const nccl::Api& api, const StartRanks& request, Announce announce)
    : api_(api),
      self_(request.ranks.at(0)),
      world_size_(request.world_size),
      max_bytes_(request.options.bytes),
      announce_(std::move(announce)),
      gpu_(self_.gpu),
      stream_(gpu_.create_stream()),
      vote_(gpu_.allocate(element_bytes)),
      input_(allocate(max_bytes_)),
      output_(allocate(max_bytes_)) {}

Collectives::Buffer Collectives::allocate(size_t bytes) {
    auto memory = allocate_memory(contexts_, Path::dma_buf, Allocation::plain, self_.gpu, bytes);
    auto pattern = memory->make_pattern_buffer();
    return {std::move(memory), std::move(pattern)};
}

void Collectives::connect(const nccl::UniqueId& id, Seed seed) {
    seed_ = seed;
    // NCCL takes the GPU of the current context.
    gpu_.enter();
    api_.init_rank(&communicator_, static_cast<int>(world_size_), id, static_cast<int>(self_.rank));
}

// A network error leaves the kernel spinning, and shows only as an asynchronous error.
void Collectives::wait() {
    const DriverCall call(waiting_call);
    while (cuda::driver().query_stream.unchecked(stream_) == cuda::Result::not_ready) {
        nccl::Result result{};
        api_.get_async_error(communicator_, &result);
        if (result != nccl::Result::success) {
            throw RankFailure(RankFault::call_failed, "ncclCommGetAsyncError: " + nccl::result_text(result));
        }
        std::this_thread::yield();
    }
    cuda::driver().synchronize_stream(stream_);
}

bool Collectives::any_rank_says(bool yes) {
    uint64_t votes = yes ? 1 : 0;
    cuda::driver().copy_to_device(vote_, &votes, sizeof(votes));
    // A copy from pageable memory may return before it has arrived.
    cuda::driver().synchronize();
    api_.all_reduce(vote_, vote_, 1, element_type, nccl::Reduction::sum, communicator_, stream_);
    wait();
    cuda::driver().copy_to_host(&votes, vote_, sizeof(votes));
    if (votes > world_size_ || (yes && votes == 0)) {
        throw RankFailure(RankFault::wrong_data,
                          fmt::format("an all-reduce of {} zeros and ones gave {}", world_size_, votes));
    }
    return votes > 0;
}

void Collectives::enqueue(Collective collective, Extent extent) {
    const size_t block = extent.length / world_size_;
    if (collective == Collective::all_reduce) {
        api_.all_reduce(input_.start() + extent.offset, output_.start() + extent.offset, extent.length / element_bytes,
                        element_type, nccl::Reduction::sum, communicator_, stream_);
    } else if (collective == Collective::all_gather) {
        api_.all_gather(input_.start(), output_.start(), block / element_bytes, element_type, communicator_, stream_);
    } else {
        api_.group_start();
        for (uint32_t peer = 0; peer < world_size_; ++peer) {
            const size_t count = block / element_bytes;
            const auto number = static_cast<int>(peer);
            api_.send(input_.start() + peer * block, count, element_type, number, communicator_, stream_);
            api_.receive(output_.start() + peer * block, count, element_type, number, communicator_, stream_);
        }
        api_.group_end();
    }
}

void Collectives::verify(Collective collective, size_t bytes) {
    const auto expect = [&](Extent extent, Pattern pattern, const std::string& origin) {
        if (const auto wrong = output_.pattern->check(extent, pattern)) {
            const size_t first = (extent.offset + wrong->first) / element_bytes;
            const size_t last = (extent.offset + wrong->last) / element_bytes;
            throw RankFailure(RankFault::wrong_data,
                              first == last
                                  ? fmt::format("element {}{} is wrong", first, origin)
                                  : fmt::format("elements between {} and {}{} are wrong", first, last, origin));
        }
    };
    if (collective == Collective::all_reduce) {
        // A sum of patterns is a pattern, since integers wrap around.
        Pattern sum{0, 0};
        for (uint32_t rank = 0; rank < world_size_; ++rank) {
            sum = {sum.start + input_of(rank).start, sum.step + input_of(rank).step};
        }
        expect({0, bytes}, sum, "");
        return;
    }
    const size_t block = bytes / world_size_;
    for (uint32_t rank = 0; rank < world_size_; ++rank) {
        expect({rank * block, block},
               input_of(rank).from(collective == Collective::all_to_all ? self_.rank * block : 0),
               fmt::format(", from rank {},", rank));
    }
}

double Collectives::run(Collective collective, size_t bytes, uint32_t calls) {
    announce_(fmt::format("{} of {}", name_of(collective), size_text(bytes)));
    ++pass_;
    input_.pattern->fill({0, calls * bytes}, input_of(self_.rank));
    any_rank_says(false);
    const auto start = Deadline::Clock::now();
    for (uint32_t call = 0; call < calls; ++call) {
        enqueue(collective, {call * bytes, bytes});
    }
    wait();
    const std::chrono::duration<double> elapsed = Deadline::Clock::now() - start;
    // Ranks that share a GPU would otherwise verify in the time of a peer's collective.
    any_rank_says(false);
    verify(collective, calls * bytes);
    return elapsed.count();
}

bool Collectives::is_slow(Collective collective, size_t bytes) {
    for (unsigned call = 0; call < calls_to_confirm_slowness; ++call) {
        if (!any_rank_says(std::chrono::duration<double>(run(collective, bytes)) >= slow_collective)) {
            return false;
        }
    }
    return true;
}

CollectiveTiming Collectives::repeat(Collective collective, size_t bytes, uint32_t batch,
                                     std::chrono::milliseconds time) {
    CollectiveTiming timing{collective, bytes};
    for (const Deadline end(time); timing.calls == 0 || !any_rank_says(end.expired()); timing.calls += batch) {
        timing.seconds += run(collective, bytes, batch);
    }
    return timing;
}

CollectiveTiming Collectives::measure(Collective collective, std::chrono::milliseconds time) {
    const size_t unit = block_alignment * world_size_;
    const auto aligned = [&](size_t bytes) { return std::min(bytes, max_bytes_) / unit * unit; };
    size_t size = min_collective_bytes;
    // The first call also sets up connections.
    run(collective, aligned(size));
    for (bool stops = false; !stops && size < max_bytes_;) {
        size *= growth;
        stops = is_slow(collective, aligned(size));
    }
    return repeat(collective, aligned(size), 1, time);
}

CollectiveTiming Collectives::measure_latency(size_t bytes, std::chrono::milliseconds time) {
    // A batch of slow calls could be taken for a hang.
    const size_t batch = is_slow(Collective::all_reduce, bytes) ? 1 : std::min(max_batch, max_bytes_ / bytes);
    return repeat(Collective::all_reduce, bytes, static_cast<uint32_t>(batch), time);
}

}  // namespace peermem

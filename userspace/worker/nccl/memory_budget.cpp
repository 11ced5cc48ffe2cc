#include "worker/nccl/memory_budget.hpp"

#include <fmt/core.h>

#include "os/resources.hpp"
#include "os/text.hpp"
#include "worker/cuda/gpu_queries.hpp"
#include "worker/failure.hpp"

namespace peermem {
namespace {

constexpr uint64_t buffers_per_rank = 2;
// For a rank's context and NCCL itself. On an H100 they take 1 GiB and 580 MiB.
constexpr uint64_t gpu_overhead = uint64_t{1536} << 20;
constexpr uint64_t host_overhead = uint64_t{640} << 20;

std::string shortage_text(size_t ranks, uint64_t needed, const std::string& memory, uint64_t available) {
    return fmt::format("{} would take {} of {}, and {} is available", count_text(ranks, "rank"), size_text(needed),
                       memory, size_text(available));
}

}  // namespace

std::optional<std::string> memory_shortage(const StartRanks& request) {
    const uint64_t on_gpu = buffers_per_rank * request.options.bytes + gpu_overhead;
    std::map<PciAddress, size_t> ranks_by_gpu;
    for (const auto& spec : request.ranks) {
        ++ranks_by_gpu[spec.gpu];
    }
    uint64_t shared = 0;
    for (const auto& [gpu, ranks] : ranks_by_gpu) {
        try {
            if (shares_system_memory(gpu)) {
                shared += ranks * on_gpu;
            } else if (const uint64_t free = free_gpu_memory(gpu); ranks * on_gpu > free) {
                return shortage_text(ranks, ranks * on_gpu, "the memory of GPU " + gpu.text(), free);
            }
        } catch (const Failure&) {
            // A rank cannot allocate on a GPU that CUDA cannot open, and reports why.
            continue;
        }
    }
    const uint64_t on_host = shared + request.ranks.size() * host_overhead;
    if (const auto available = available_memory(); available && on_host > *available) {
        return shortage_text(request.ranks.size(), on_host,
                             shared > 0 ? "system memory, which the GPU shares" : "system memory", *available) +
               " to this process";
    }
    return std::nullopt;
}

}  // namespace peermem

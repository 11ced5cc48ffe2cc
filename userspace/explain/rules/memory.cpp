#include <fmt/core.h>

#include "explain/rules/log_analysis.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

constexpr double max_errno = 4095;

const LogMatch* memlock_limit_up_to(const LogAnalysis& analysis, double kib) {
    const auto* lowest = analysis.with_smallest(LogEvent::memlock_limit);
    return lowest != nullptr && lowest->number <= kib ? lowest : nullptr;
}

void add_memlock(LogAnalysis& analysis, const LogMatch* failure) {
    constexpr double enough_kib = 1 << 20;
    const auto* limit = memlock_limit_up_to(analysis, enough_kib - 1);
    Finding finding = Finding(Id::memlock, "RLIMIT_MEMLOCK")
                          .with_remedies({{Actor::user, "Print the limit as the job sees it, under its launcher",
                                           "mpirun bash -c 'ulimit -l'"},
                                          remedy::raise_memlock_limit(),
                                          remedy::raise_memlock_limit(Container::docker)})
                          .given(Circumstance::causes_failure, failure != nullptr);
    if (limit == nullptr && !analysis.has(LogEvent::memlock_named)) {
        finding.with_summary(
            "The limit on locked memory is most likely too low. If it is unlimited where the job runs, "
            "suspect the GPU's BAR1, and then the adapter's memory keys.");
    }
    analysis.add(finding, {failure, analysis.first(LogEvent::memlock_named), limit});
}

bool read_small_bar1(LogAnalysis& analysis, const LogMatch* failure, bool is_bar1_suspected) {
    constexpr double mebibyte = 1 << 20;
    // The driver keeps a part of the window for itself.
    constexpr double usable_share = 0.85;
    const double window = analysis.largest(LogEvent::bar1_total) * mebibyte;
    const double buffer = analysis.largest(LogEvent::gpu_buffer);
    const bool is_too_large = window > 0 && buffer > usable_share * window;
    if (!is_too_large && !is_bar1_suspected) {
        return false;
    }
    analysis.add(
        Finding(Id::bar1_too_small, "BAR1")
            .with_summary(
                is_too_large
                    ? fmt::format("A buffer of {:.0f} MiB does not fit into the GPU's BAR1 window of {:.0f} MiB.",
                                  buffer / mebibyte, window / mebibyte)
                    : "The GPU's BAR1 window is most likely full, since locked memory is unlimited. "
                      "Less likely, the adapter has run out of memory keys."),
        {failure, analysis.first(LogEvent::gpu_buffer), analysis.first(LogEvent::bar1_total),
         analysis.first(LogEvent::memlock_unlimited)});
    return true;
}

bool read_kexec_handover(LogAnalysis& analysis, const LogMatch* failure, bool is_unlimited) {
    const auto* kernel = analysis.first(LogEvent::kernel_with_kho);
    if (!analysis.is_gb10() || (kernel == nullptr && !is_unlimited) || analysis.has(LogEvent::memlock_limit)) {
        return false;
    }
    Finding finding(Id::kho_pin_fails, "kernel");
    if (kernel == nullptr) {
        finding.with_note("This applies to Linux 7.0. With an older kernel, the GB10 has run out of memory.");
    }
    analysis.add(finding, {failure, kernel, analysis.first(LogEvent::memlock_unlimited)});
    return true;
}

}  // namespace

void check_memory_events(LogAnalysis& analysis) {
    const auto* out_of_memory = analysis.with(LogEvent::registration, ENOMEM);
    const auto* bad_address = analysis.with(LogEvent::registration, EFAULT);
    const auto* failure =
        bad_address != nullptr
            ? bad_address
            : (out_of_memory != nullptr ? out_of_memory : analysis.with_largest(LogEvent::registration));
    if (analysis.has(LogEvent::memlock_named) && bad_address == nullptr) {
        add_memlock(analysis, failure);
        return;
    }
    // A low limit on any node counts, even if another node has no limit.
    constexpr double usual_low_kib = 65536;
    const bool has_low_limit = memlock_limit_up_to(analysis, usual_low_kib) != nullptr;
    const bool is_unlimited = analysis.has(LogEvent::memlock_unlimited) && !has_low_limit;
    if (failure == nullptr || (failure == out_of_memory && read_kexec_handover(analysis, failure, is_unlimited)) ||
        read_small_bar1(analysis, failure, failure == out_of_memory && is_unlimited)) {
        return;
    }
    const bool is_expandable = analysis.has(LogEvent::expandable);
    // Old programs print no errno. In that case, look for other signs that the buffer was GPU memory.
    const bool concerns_a_gpu = analysis.has(LogEvent::gpu_buffer) || analysis.has(LogEvent::gdr_in_use) ||
                                is_expandable || gpu_without_gpudirect(analysis) != nullptr ||
                                contains(failure->text, "cuda");
    const bool is_unexplained = failure->number == 0 && !concerns_a_gpu && !is_unlimited;
    if (analysis.has_found(Id::ucx_without_cuda) && failure != out_of_memory) {
        analysis.add(Finding(Id::ucx_without_cuda, "UCX").given(Circumstance::causes_failure), {failure});
    } else if (failure == out_of_memory || (has_low_limit && bad_address == nullptr) || is_unexplained) {
        add_memlock(analysis, failure);
    } else if (gpu_without_gpudirect(analysis) != nullptr) {
        analysis.add(gpudirect_unsupported(analysis).given(Circumstance::causes_failure),
                     {gpu_without_gpudirect(analysis), failure});
    } else if (is_expandable) {
        analysis.add(Finding(Id::vmm_allocation, "expandable_segments")
                         .with_summary("The program cannot register tensors from PyTorch's expandable segments. Such a "
                                       "tensor spans several VMM allocations.")
                         .with_remedies({{Actor::user, "Update the program, or turn expandable segments off",
                                          "unset PYTORCH_CUDA_ALLOC_CONF PYTORCH_ALLOC_CONF"}})
                         .given(Circumstance::causes_failure),
                     {failure, analysis.first(LogEvent::expandable)});
    } else if (contains(std::array{ERANGE, ENOSPC, EAGAIN}, static_cast<int>(std::min(failure->number, max_errno)))) {
        analysis.add(
            Finding(Id::log_unexplained, "ibv_reg_mr")
                .with_summary(
                    "Memory could not be registered, with an error that points to a limit of the adapter's own driver.")
                .with_remedies({remedy::read_kernel_log()}),
            {failure});
    } else {
        analysis.add(
            Finding(Id::gpu_mr_bad_address, "ibv_reg_mr")
                .with_summary("The adapter's driver could not register GPU memory. Likely causes, in order: no "
                              "peer-memory module is loaded; the kernel supports only dma-buf; the GPU has no "
                              "GPUDirect; its BAR1 is too small.")
                .with_remedies({remedy::identify_the_cause(),
                                {Actor::user, "If only dma-buf works, run the program through the bridge",
                                 "peermem-check run -- PROGRAM"}}),
            {failure});
    }
}

}  // namespace peermem

// Loading the module, and registering memory.

#include <fmt/core.h>

#include <algorithm>

#include "explain/rules/log_analysis.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

Remedy identify_the_cause() {
    return {Actor::administrator, "Run the check on that machine to identify the cause", "sudo peermem-check"};
}

const LogMatch* gpu_without_gpudirect(const LogAnalysis& analysis) {
    return analysis.has(LogEvent::gb10) ? analysis.first(LogEvent::gb10) : analysis.first(LogEvent::no_gpudirect_gpu);
}

Finding unsupported(const LogAnalysis& analysis) {
    Finding finding(Id::gpudirect_unsupported, "GPU");
    return analysis.has(LogEvent::gb10)
               ? finding
               : finding.with_summary(
                     "GeForce and Jetson GPUs have no GPUDirect RDMA, by a peer-memory module or by dma-buf.");
}

const LogMatch* first_of(const LogAnalysis& analysis, std::initializer_list<LogEvent> events) {
    const auto* event = std::ranges::find_if(events, [&](LogEvent it) { return analysis.has(it); });
    return event == events.end() ? nullptr : analysis.first(*event);
}

void read_refused_load(LogAnalysis& analysis) {
    const Remedy check_symbols{Actor::administrator, "Check the symbols on that machine to confirm the cause",
                               "peermem-check symbols"};
    if (!analysis.has(LogEvent::wrong_crc)) {
        analysis.add_if_seen({Id::ib_core_no_peer_api, "ib_core"}, analysis.first(LogEvent::no_peer_api));
    }
    const std::array reasons{Id::peermem_stub, Id::symbol_version_mismatch, Id::ib_core_no_peer_api,
                             Id::nvidia_symbols_missing};
    if (std::ranges::any_of(reasons, [&](Id id) { return analysis.has_found(id); })) {
        return;
    }
    analysis.add_if_seen(
        Finding(Id::peermem_stub, "nvidia_peermem")
            .with_summary("NVIDIA's nvidia-peermem module is most likely an empty stub. That happens when it is built "
                          "before OFED is installed; a stub logs nothing and has no dependencies. Less likely, its "
                          "symbol versions differ, which dmesg would show.")
            .with_remedies({check_symbols, remedy::install_our_module()}),
        analysis.first(LogEvent::load_invalid));
    analysis.add_if_seen(Finding(Id::ib_core_no_peer_api, "ib_core")
                             .with_summary("The running RDMA stack most likely has no peer-memory API. Less likely, "
                                           "the GPU driver is missing.")
                             .with_remedies({check_symbols}),
                         analysis.first(LogEvent::load_unknown_symbol));
}

void read_disabled_gdr(LogAnalysis& analysis) {
    const auto* line = analysis.first(LogEvent::gdr_disabled);
    if (line == nullptr || analysis.has(LogEvent::gdr_enabled) || analysis.has(LogEvent::gdr_in_use) ||
        analysis.has(LogEvent::distant)) {
        return;
    }
    if (analysis.has(LogEvent::gb10)) {
        analysis.add(harmless("GDR 0", "A GB10 has no GPUDirect RDMA, and reaches its full bandwidth without it."),
                     {line});
    } else if (analysis.has(LogEvent::no_gpudirect_gpu)) {
        analysis.add(unsupported(analysis), {gpu_without_gpudirect(analysis), line});
    } else if (analysis.largest(LogEvent::nodes) == 1 || analysis.has(LogEvent::socket_network)) {
        analysis.add(harmless("GDR 0", "This job sends nothing through an RDMA adapter."), {line});
    } else if (analysis.has(LogEvent::module_listed)) {
        analysis.add(Finding(Id::nccl_cannot_detect, "NCCL")
                         .with_note("On Linux 6.6 and later, no release before 2.23 detects it.")
                         .with_remedies({{Actor::user, "See what each release of NCCL would detect on that machine",
                                          "peermem-check --passive"}}),
                     {line, analysis.first(LogEvent::module_listed)});
    } else {
        analysis.add(Finding(Id::peermem_not_loaded, "nvidia_peermem")
                         .with_summary("NCCL copies through host memory instead of using GPUDirect. Likely causes, in "
                                       "order: neither a peer-memory module nor dma-buf; an NCCL too old to detect "
                                       "them; a GPU far from its adapter.")
                         .with_remedies({identify_the_cause()})
                         .given(Circumstance::not_fatal),
                     {line});
    }
}

void add_memlock(LogAnalysis& analysis, const LogMatch* failure) {
    constexpr double enough_kib = 1 << 20;
    const auto* limit =
        analysis.largest(LogEvent::memlock_limit) < enough_kib ? analysis.first(LogEvent::memlock_limit) : nullptr;
    Finding finding = Finding(Id::memlock, "RLIMIT_MEMLOCK")
                          .with_remedies({{Actor::user, "Print the limit as the job sees it, under its launcher",
                                           "mpirun bash -c 'ulimit -l'"},
                                          remedy::raise_memlock_limit({}),
                                          remedy::raise_memlock_limit({.is_container = true})})
                          .given(Circumstance::causes_failure, failure != nullptr);
    if (limit == nullptr && !analysis.has(LogEvent::memlock_named)) {
        finding.with_summary(
            "The limit on locked memory is most likely too low. If it is unlimited where the job runs, "
            "suspect the GPU's BAR1, and then the adapter's memory keys.");
    }
    analysis.add(finding, {failure, analysis.first(LogEvent::memlock_named), limit});
}

bool read_small_window(LogAnalysis& analysis, const LogMatch* failure, bool is_enomem) {
    constexpr double mebibyte = 1 << 20;
    // The driver keeps a part of the window for itself.
    constexpr double usable_share = 0.85;
    const double window = analysis.largest(LogEvent::bar1_total) * mebibyte;
    const double buffer = analysis.largest(LogEvent::gpu_buffer);
    const bool is_too_large = window > 0 && buffer > usable_share * window;
    if (!is_too_large && !(is_enomem && analysis.has(LogEvent::memlock_unlimited))) {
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

}  // namespace

void check_module_events(LogAnalysis& analysis) {
    const auto* attempt =
        first_of(analysis, {LogEvent::load_invalid, LogEvent::load_unknown_symbol, LogEvent::stub,
                            LogEvent::no_peer_api, LogEvent::module_missing, LogEvent::module_needed});
    if (attempt != nullptr && analysis.has(LogEvent::gb10)) {
        std::erase_if(analysis.findings(), [](const Finding& finding) { return finding.id == Id::peermem_stub; });
        analysis.add(unsupported(analysis).given(Circumstance::attempted_anyway),
                     {gpu_without_gpudirect(analysis), attempt});
    } else {
        read_refused_load(analysis);
        analysis.add_if_seen({Id::peermem_not_built, "nvidia_peermem"}, analysis.first(LogEvent::module_missing));
        analysis.add_if_seen(Finding(Id::peermem_not_loaded, "nvidia_peermem")
                                 .with_summary("The program needs a peer-memory module, and none is loaded."),
                             analysis.first(LogEvent::module_needed));
    }
    read_disabled_gdr(analysis);
}

void check_memory_events(LogAnalysis& analysis) {
    const LogSummary& log = analysis.log();
    const auto* out_of_memory = log.with(LogEvent::registration, ENOMEM);
    const auto* bad_address = log.with(LogEvent::registration, EFAULT);
    const auto* failure = bad_address != nullptr
                              ? bad_address
                              : (out_of_memory != nullptr ? out_of_memory : analysis.first(LogEvent::registration));
    if (analysis.has(LogEvent::memlock_named) && bad_address == nullptr) {
        add_memlock(analysis, failure);
        return;
    }
    if (failure == nullptr || read_small_window(analysis, failure, failure == out_of_memory)) {
        return;
    }
    constexpr double usual_low_kib = 65536;
    const bool has_low_limit =
        analysis.has(LogEvent::memlock_limit) && analysis.largest(LogEvent::memlock_limit) <= usual_low_kib;
    const bool is_expandable = log.of(LogEvent::expandable).count > log.of(LogEvent::expandable_advice).count;
    // Old programs print no errno. Then it matters whether anything mentions GPU memory.
    const bool concerns_a_gpu = analysis.has(LogEvent::gpu_buffer) || analysis.has(LogEvent::gdr_in_use) ||
                                is_expandable || gpu_without_gpudirect(analysis) != nullptr ||
                                contains(failure->text, "cuda");
    const bool is_unexplained = failure->number == 0 && !concerns_a_gpu && !analysis.has(LogEvent::memlock_unlimited);
    if (failure == out_of_memory || (has_low_limit && bad_address == nullptr) || is_unexplained) {
        add_memlock(analysis, failure);
    } else if (gpu_without_gpudirect(analysis) != nullptr) {
        analysis.add(unsupported(analysis).given(Circumstance::causes_failure),
                     {gpu_without_gpudirect(analysis), failure});
    } else if (is_expandable) {
        analysis.add(Finding(Id::vmm_allocation, "expandable_segments")
                         .with_summary("The program cannot register tensors from PyTorch's expandable segments. Such a "
                                       "tensor spans several VMM allocations.")
                         .with_remedies({{Actor::user, "Update the program, or turn expandable segments off",
                                          "unset PYTORCH_CUDA_ALLOC_CONF PYTORCH_ALLOC_CONF"}})
                         .given(Circumstance::causes_failure),
                     {failure, analysis.first(LogEvent::expandable)});
    } else {
        analysis.add(
            Finding(Id::gpu_mr_bad_address, "ibv_reg_mr")
                .with_summary("The adapter's driver could not register GPU memory. Likely causes, in order: no "
                              "peer-memory module is loaded; the kernel supports only dma-buf; the GPU has no "
                              "GPUDirect; its BAR1 is too small.")
                .with_remedies({identify_the_cause(),
                                {Actor::user, "If only dma-buf works, run the program through the bridge",
                                 "peermem-check run -- PROGRAM"}}),
            {failure});
    }
}

}  // namespace peermem

// Loading the module, and registering memory.

#include <fmt/core.h>

#include <algorithm>

#include "explain/rules/log_analysis.hpp"
#include "os/text.hpp"
#include "rules/machine/hardware.hpp"

namespace peermem {
namespace {

const LogMatch* gpu_without_gpudirect(const LogAnalysis& analysis) {
    return analysis.has(LogEvent::gb10) ? analysis.first(LogEvent::gb10) : analysis.first(LogEvent::no_gpudirect_gpu);
}

void add_unsupported(LogAnalysis& analysis, Severity severity, const LogMatch* attempt) {
    Finding finding = gb10_has_no_gpudirect("GPU");
    finding.severity = severity;
    if (!analysis.has(LogEvent::gb10)) {
        finding.summary = "GeForce and Jetson GPUs have no GPUDirect RDMA through a peer-memory module or dma-buf";
    }
    analysis.add(finding, {gpu_without_gpudirect(analysis), attempt});
}

const LogMatch* first_of(const LogAnalysis& analysis, std::initializer_list<LogEvent> signs) {
    const auto* event = std::find_if(signs.begin(), signs.end(), [&](LogEvent it) { return analysis.has(it); });
    return event == signs.end() ? nullptr : analysis.first(*event);
}

void read_refused_load(LogAnalysis& analysis) {
    const Remedy ask{Actor::administrator, "this tells a stub, a mismatch and a missing API apart",
                     "peermem-check symbols"};
    if (analysis.has(LogEvent::no_peer_api) && !analysis.has(LogEvent::wrong_crc)) {
        analysis.add(
            {Id::ib_core_no_peer_api,
             Severity::error,
             "ib_core",
             "the RDMA stack that runs has no peer-memory API",
             {},
             {{Actor::administrator, "install DOCA-OFED for this kernel and reboot, or let programs use dma-buf"},
              ask}},
            {analysis.first(LogEvent::no_peer_api)});
    }
    const std::array reasons{Id::peermem_stub, Id::symbol_version_mismatch, Id::ib_core_no_peer_api,
                             Id::nvidia_symbols_missing};
    if (std::any_of(reasons.begin(), reasons.end(), [&](Id id) { return analysis.has_found(id); })) {
        return;
    }
    if (const auto* line = analysis.first(LogEvent::load_invalid)) {
        analysis.add(
            {Id::peermem_stub,
             Severity::error,
             "nvidia_peermem",
             "most likely NVIDIA's module was built before the RDMA stack was there, and is empty: such a one "
             "logs nothing and depends on nothing. Less likely, its symbol versions differ, which dmesg would say",
             {},
             {ask, {Actor::administrator, "build one against what is installed now", "sudo apt install peermem-dkms"}}},
            {line});
    }
    if (const auto* line = analysis.first(LogEvent::load_unknown_symbol)) {
        analysis.add(
            {Id::ib_core_no_peer_api,
             Severity::error,
             "ib_core",
             "most likely the RDMA stack that runs has no peer-memory API; less likely, the GPU driver is missing",
             {},
             {ask}},
            {line});
    }
}

void read_disabled_gdr(LogAnalysis& analysis) {
    const auto* line = analysis.first(LogEvent::gdr_disabled);
    if (line == nullptr || analysis.has(LogEvent::gdr_enabled) || analysis.has(LogEvent::gdr_in_use) ||
        analysis.has(LogEvent::distant)) {
        return;
    }
    if (analysis.has(LogEvent::gb10)) {
        analysis.add_harmless("GDR 0", "a GB10 has no GPUDirect RDMA by any route, and reaches its full rate without",
                              line);
    } else if (analysis.has(LogEvent::no_gpudirect_gpu)) {
        add_unsupported(analysis, Severity::info, line);
    } else if (analysis.largest(LogEvent::nodes) == 1 || analysis.has(LogEvent::socket_network)) {
        analysis.add_harmless("GDR 0", "this job sends nothing through an RDMA adapter", line);
    } else if (analysis.has(LogEvent::module_listed)) {
        analysis.add({Id::nccl_cannot_detect,
                      Severity::warning,
                      "NCCL",
                      "the module is loaded, and NCCL does not see it; before 2.23 it cannot on Linux 6.6 and later",
                      {},
                      {{Actor::user, "see what each release would find there", "peermem-check --passive"}}},
                     {line, analysis.first(LogEvent::module_listed)});
    } else {
        analysis.add(
            {Id::peermem_not_loaded,
             Severity::warning,
             "nvidia_peermem",
             "NCCL copies through host memory. Suspect in this order: no peer-memory module and no dma-buf, an "
             "NCCL too old to see them, GPU and adapter far apart",
             {},
             {{Actor::administrator, "this tells which", "sudo peermem-check"}}},
            {line});
    }
}

void add_memlock(LogAnalysis& analysis, const LogMatch* failure) {
    constexpr double enough_kib = 1 << 20;
    const auto* limit =
        analysis.largest(LogEvent::memlock_limit) < enough_kib ? analysis.first(LogEvent::memlock_limit) : nullptr;
    const bool is_certain = limit != nullptr || analysis.has(LogEvent::memlock_named);
    analysis.add(
        {Id::memlock,
         failure != nullptr ? Severity::error : Severity::warning,
         "RLIMIT_MEMLOCK",
         is_certain ? "the limit on locked memory is too low to register the job's buffers"
                    : "most likely the limit on locked memory is too low. If it is unlimited where the job runs, "
                      "suspect the GPU's BAR1, then the adapter's memory keys",
         {},
         {{Actor::user, "see it as the job does, under its launcher", "mpirun bash -c 'ulimit -l'"},
          {Actor::administrator, "lift it; a container needs --ulimit memlock=-1", "sudo peermem-check fix"}}},
        {failure, analysis.first(LogEvent::memlock_named), limit});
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
        {Id::bar1_too_small,
         Severity::error,
         "BAR1",
         is_too_large
             ? fmt::format(
                   "a buffer of {:.0f} MiB does not fit into BAR1, the GPU's window of {:.0f} MiB on the PCIe bus",
                   buffer / mebibyte, window / mebibyte)
             : "locked memory is unlimited, so most likely the GPU's BAR1 is full; less likely, the adapter is out of "
               "keys",
         {},
         {{Actor::user, "register less, or enable Resizable BAR; see its use while the job runs",
           "nvidia-smi -q -d MEMORY"}}},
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
        add_unsupported(analysis, Severity::warning, attempt);
    } else {
        read_refused_load(analysis);
        if (const auto* line = analysis.first(LogEvent::module_missing)) {
            analysis.add({Id::peermem_not_built,
                          Severity::error,
                          "nvidia_peermem",
                          "no peer-memory module is installed for this kernel",
                          {},
                          {{Actor::administrator, "install one", "sudo apt install peermem-dkms"}}},
                         {line});
        }
        if (const auto* line = analysis.first(LogEvent::module_needed)) {
            analysis.add({Id::peermem_not_loaded,
                          Severity::error,
                          "nvidia_peermem",
                          "the program found no peer-memory module, and needs one",
                          {},
                          {{Actor::administrator, "on the host, load it and prove the path", "sudo peermem-check"}}},
                         {line});
        }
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
    // Old programs print no errno. Then it matters whether anything speaks of GPU memory.
    const bool concerns_a_gpu = analysis.has(LogEvent::gpu_buffer) || analysis.has(LogEvent::gdr_in_use) ||
                                is_expandable || gpu_without_gpudirect(analysis) != nullptr ||
                                contains(failure->text, "cuda");
    const bool is_unexplained =
        failure->numbers[0] == 0 && !concerns_a_gpu && !analysis.has(LogEvent::memlock_unlimited);
    if (failure == out_of_memory || (has_low_limit && bad_address == nullptr) || is_unexplained) {
        add_memlock(analysis, failure);
    } else if (gpu_without_gpudirect(analysis) != nullptr) {
        add_unsupported(analysis, Severity::error, failure);
    } else if (is_expandable) {
        analysis.add({Id::vmm_allocation,
                      Severity::error,
                      "expandable_segments",
                      "PyTorch's expandable segments make a tensor a VMM range of several parts, which this program "
                      "does not register whole",
                      {},
                      {{Actor::user, "update the program, or", "unset PYTORCH_CUDA_ALLOC_CONF PYTORCH_ALLOC_CONF"}}},
                     {failure, analysis.first(LogEvent::expandable)});
    } else {
        analysis.add(
            {Id::gpu_mr_bad_address,
             Severity::error,
             "ibv_reg_mr",
             "the adapter's driver could not take this GPU memory. Suspect in this order: no peer-memory module is "
             "loaded; the kernel has only dma-buf; the GPU has no GPUDirect; its BAR1 is too small",
             {},
             {{Actor::administrator, "this tells which", "sudo peermem-check"},
              {Actor::user, "where only dma-buf works", "peermem-check run -- PROGRAM"}}},
            {failure});
    }
}

}  // namespace peermem

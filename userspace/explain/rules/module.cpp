// Loading the module, and registering memory.

#include <fmt/core.h>

#include <algorithm>

#include "explain/rules/log_analysis.hpp"
#include "os/text.hpp"
#include "rules/machine/hardware.hpp"

namespace peermem {
namespace {

const Sighting* gpu_without_gpudirect(const LogReading& reading) {
    return reading.has(Sign::gb10) ? reading.first(Sign::gb10) : reading.first(Sign::no_gpudirect_gpu);
}

void add_unsupported(LogReading& reading, Severity severity, const Sighting* attempt) {
    Finding finding = gb10_has_no_gpudirect("GPU");
    finding.severity = severity;
    if (!reading.has(Sign::gb10)) {
        finding.summary = "GeForce and Jetson GPUs have no GPUDirect RDMA through a peer-memory module or dma-buf";
    }
    reading.add(finding, {gpu_without_gpudirect(reading), attempt});
}

const Sighting* first_of(const LogReading& reading, std::initializer_list<Sign> signs) {
    const auto* sign = std::find_if(signs.begin(), signs.end(), [&](Sign it) { return reading.has(it); });
    return sign == signs.end() ? nullptr : reading.first(*sign);
}

void read_refused_load(LogReading& reading) {
    const Remedy ask{Actor::administrator, "this tells a stub, a mismatch and a missing API apart",
                     "peermem-check symbols"};
    if (reading.has(Sign::no_peer_api) && !reading.has(Sign::wrong_crc)) {
        reading.add(
            {Id::ib_core_no_peer_api,
             Severity::error,
             "ib_core",
             "the RDMA stack that runs has no peer-memory API",
             {},
             {{Actor::administrator, "install DOCA-OFED for this kernel and reboot, or let programs use dma-buf"},
              ask}},
            {reading.first(Sign::no_peer_api)});
    }
    const std::array reasons{Id::peermem_stub, Id::symbol_version_mismatch, Id::ib_core_no_peer_api,
                             Id::nvidia_symbols_missing};
    if (std::any_of(reasons.begin(), reasons.end(), [&](Id id) { return reading.has_found(id); })) {
        return;
    }
    if (const auto* line = reading.first(Sign::load_invalid)) {
        reading.add(
            {Id::peermem_stub,
             Severity::error,
             "nvidia_peermem",
             "most likely NVIDIA's module was built before the RDMA stack was there, and is empty: such a one "
             "logs nothing and depends on nothing. Less likely, its symbol versions differ, which dmesg would say",
             {},
             {ask, {Actor::administrator, "build one against what is installed now", "sudo apt install peermem-dkms"}}},
            {line});
    }
    if (const auto* line = reading.first(Sign::load_unknown_symbol)) {
        reading.add(
            {Id::ib_core_no_peer_api,
             Severity::error,
             "ib_core",
             "most likely the RDMA stack that runs has no peer-memory API; less likely, the GPU driver is missing",
             {},
             {ask}},
            {line});
    }
}

void read_disabled_gdr(LogReading& reading) {
    const auto* line = reading.first(Sign::gdr_disabled);
    if (line == nullptr || reading.has(Sign::gdr_enabled) || reading.has(Sign::gdr_in_use) ||
        reading.has(Sign::distant)) {
        return;
    }
    if (reading.has(Sign::gb10)) {
        reading.add_harmless("GDR 0", "a GB10 has no GPUDirect RDMA by any route, and reaches its full rate without",
                             line);
    } else if (reading.has(Sign::no_gpudirect_gpu)) {
        add_unsupported(reading, Severity::info, line);
    } else if (reading.largest(Sign::nodes) == 1 || reading.has(Sign::socket_network)) {
        reading.add_harmless("GDR 0", "this job sends nothing through an RDMA adapter", line);
    } else if (reading.has(Sign::module_listed)) {
        reading.add({Id::nccl_cannot_detect,
                     Severity::warning,
                     "NCCL",
                     "the module is loaded, and NCCL does not see it; before 2.23 it cannot on Linux 6.6 and later",
                     {},
                     {{Actor::user, "see what each release would find there", "peermem-check --passive"}}},
                    {line, reading.first(Sign::module_listed)});
    } else {
        reading.add({Id::peermem_not_loaded,
                     Severity::warning,
                     "nvidia_peermem",
                     "NCCL copies through host memory. Suspect in this order: no peer-memory module and no dma-buf, an "
                     "NCCL too old to see them, GPU and adapter far apart",
                     {},
                     {{Actor::administrator, "this tells which", "sudo peermem-check"}}},
                    {line});
    }
}

void add_memlock(LogReading& reading, const Sighting* failure) {
    constexpr double enough_kib = 1 << 20;
    const auto* limit =
        reading.largest(Sign::memlock_limit) < enough_kib ? reading.first(Sign::memlock_limit) : nullptr;
    const bool is_certain = limit != nullptr || reading.has(Sign::memlock_named);
    reading.add(
        {Id::memlock,
         failure != nullptr ? Severity::error : Severity::warning,
         "RLIMIT_MEMLOCK",
         is_certain ? "the limit on locked memory is too low to register the job's buffers"
                    : "most likely the limit on locked memory is too low. If it is unlimited where the job runs, "
                      "suspect the GPU's BAR1, then the adapter's memory keys",
         {},
         {{Actor::user, "see it as the job does, under its launcher", "mpirun bash -c 'ulimit -l'"},
          {Actor::administrator, "lift it; a container needs --ulimit memlock=-1", "sudo peermem-check fix"}}},
        {failure, reading.first(Sign::memlock_named), limit});
}

bool read_small_window(LogReading& reading, const Sighting* failure, bool is_enomem) {
    constexpr double mebibyte = 1 << 20;
    // The driver keeps a part of the window for itself.
    constexpr double usable_share = 0.85;
    const double window = reading.largest(Sign::bar1_total) * mebibyte;
    const double buffer = reading.largest(Sign::gpu_buffer);
    const bool is_too_large = window > 0 && buffer > usable_share * window;
    if (!is_too_large && !(is_enomem && reading.has(Sign::memlock_unlimited))) {
        return false;
    }
    reading.add(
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
        {failure, reading.first(Sign::gpu_buffer), reading.first(Sign::bar1_total),
         reading.first(Sign::memlock_unlimited)});
    return true;
}

}  // namespace

void read_module_signs(LogReading& reading) {
    const auto* attempt = first_of(reading, {Sign::load_invalid, Sign::load_unknown_symbol, Sign::stub,
                                             Sign::no_peer_api, Sign::module_missing, Sign::module_needed});
    if (attempt != nullptr && reading.has(Sign::gb10)) {
        std::erase_if(reading.findings(), [](const Finding& finding) { return finding.id == Id::peermem_stub; });
        add_unsupported(reading, Severity::warning, attempt);
    } else {
        read_refused_load(reading);
        if (const auto* line = reading.first(Sign::module_missing)) {
            reading.add({Id::peermem_not_built,
                         Severity::error,
                         "nvidia_peermem",
                         "no peer-memory module is installed for this kernel",
                         {},
                         {{Actor::administrator, "install one", "sudo apt install peermem-dkms"}}},
                        {line});
        }
        if (const auto* line = reading.first(Sign::module_needed)) {
            reading.add({Id::peermem_not_loaded,
                         Severity::error,
                         "nvidia_peermem",
                         "the program found no peer-memory module, and needs one",
                         {},
                         {{Actor::administrator, "on the host, load it and prove the path", "sudo peermem-check"}}},
                        {line});
        }
    }
    read_disabled_gdr(reading);
}

void read_memory_signs(LogReading& reading) {
    const Sightings& log = reading.log();
    const auto* out_of_memory = log.with(Sign::registration, ENOMEM);
    const auto* bad_address = log.with(Sign::registration, EFAULT);
    const auto* failure = bad_address != nullptr
                              ? bad_address
                              : (out_of_memory != nullptr ? out_of_memory : reading.first(Sign::registration));
    if (reading.has(Sign::memlock_named) && bad_address == nullptr) {
        add_memlock(reading, failure);
        return;
    }
    if (failure == nullptr || read_small_window(reading, failure, failure == out_of_memory)) {
        return;
    }
    constexpr double usual_low_kib = 65536;
    const bool has_low_limit =
        reading.has(Sign::memlock_limit) && reading.largest(Sign::memlock_limit) <= usual_low_kib;
    const bool is_expandable = log.of(Sign::expandable).count > log.of(Sign::expandable_advice).count;
    // Old programs print no errno. Then it matters whether anything speaks of GPU memory.
    const bool concerns_a_gpu = reading.has(Sign::gpu_buffer) || reading.has(Sign::gdr_in_use) || is_expandable ||
                                gpu_without_gpudirect(reading) != nullptr || contains(failure->text, "cuda");
    const bool is_unexplained = failure->numbers[0] == 0 && !concerns_a_gpu && !reading.has(Sign::memlock_unlimited);
    if (failure == out_of_memory || (has_low_limit && bad_address == nullptr) || is_unexplained) {
        add_memlock(reading, failure);
    } else if (gpu_without_gpudirect(reading) != nullptr) {
        add_unsupported(reading, Severity::error, failure);
    } else if (is_expandable) {
        reading.add({Id::vmm_allocation,
                     Severity::error,
                     "expandable_segments",
                     "PyTorch's expandable segments make a tensor a VMM range of several parts, which this program "
                     "does not register whole",
                     {},
                     {{Actor::user, "update the program, or", "unset PYTORCH_CUDA_ALLOC_CONF PYTORCH_ALLOC_CONF"}}},
                    {failure, reading.first(Sign::expandable)});
    } else {
        reading.add(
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

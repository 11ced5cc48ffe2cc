#include <algorithm>

#include "explain/rules/log_analysis.hpp"

namespace peermem {
namespace {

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
            .with_summary("NVIDIA's nvidia-peermem module is most likely an empty stub. This happens when it is built "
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

}  // namespace

const LogMatch* gpu_without_gpudirect(const LogAnalysis& analysis) {
    if (analysis.is_gb10()) {
        return analysis.first_of({LogEvent::gb10, LogEvent::gb10_claimed});
    }
    return analysis.has(LogEvent::datacentre_gpu) ? nullptr : analysis.first(LogEvent::no_gpudirect_gpu);
}

Finding gpudirect_unsupported(const LogAnalysis& analysis) {
    Finding finding(Id::gpudirect_unsupported, "GPU");
    return analysis.is_gb10() ? finding
                              : finding.with_summary(
                                    "GeForce and Jetson GPUs have no GPUDirect RDMA, by a peer-memory "
                                    "module or by dma-buf.");
}

void check_build_events(LogAnalysis& analysis) {
    if (analysis.has(LogEvent::module_build)) {
        analysis.add_if_seen(
            Finding(Id::dkms_build_failed, "DKMS")
                .with_summary(
                    "A kernel module does not compile. Most likely its source is too old for this kernel; less likely, "
                    "the kernel was built with a different compiler, or the headers belong to another RDMA stack.")
                .with_remedies(
                    {{Actor::administrator,
                      "Install a release of that module which supports the kernel, or boot an older kernel"}}),
            analysis.first(LogEvent::compiler_error));
    }
}

void check_module_events(LogAnalysis& analysis) {
    const auto* attempt = analysis.first_of({LogEvent::load_invalid, LogEvent::load_unknown_symbol, LogEvent::stub,
                                             LogEvent::no_peer_api, LogEvent::module_missing, LogEvent::module_needed});
    if (attempt != nullptr && analysis.is_gb10()) {
        std::erase_if(analysis.findings(), [](const Finding& finding) { return finding.id == Id::peermem_stub; });
        analysis.add(gpudirect_unsupported(analysis).given(Circumstance::attempted_anyway),
                     {gpu_without_gpudirect(analysis), attempt});
    } else {
        read_refused_load(analysis);
        analysis.add_if_seen({Id::peermem_not_built, "nvidia_peermem"}, analysis.first(LogEvent::module_missing));
        analysis.add_if_seen(Finding(Id::peermem_not_loaded, "nvidia_peermem")
                                 .with_summary("The program needs a peer-memory module, and none is loaded."),
                             analysis.first(LogEvent::module_needed));
    }
}

}  // namespace peermem

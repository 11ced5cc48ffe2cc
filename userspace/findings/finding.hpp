#pragma once

#include <string>
#include <vector>

#include "os/enum_names.hpp"

namespace peermem {

// A cause stands before what can follow from it. The names are public and never change.
#define PEERMEM_FINDING_IDS(X)                               \
    X(gpudirect_unsupported, "gpudirect-unsupported")        \
    X(library_not_found, "library-not-found")                \
    X(mpi_cxx_link, "mpi-cxx-link")                          \
    X(peer_unreachable, "peer-unreachable")                  \
    X(driver_hung, "driver-hung")                            \
    X(worker_failed, "worker-failed")                        \
    X(proof_failed, "proof-failed")                          \
    X(no_gpu, "no-gpu")                                      \
    X(no_rdma_device, "no-rdma-device")                      \
    X(rdma_device_inaccessible, "rdma-device-inaccessible")  \
    X(verbs_provider_missing, "verbs-provider-missing")      \
    X(port_down, "port-down")                                \
    X(hardware_missing, "hardware-missing")                  \
    X(gid_index_wrong, "gid-index-wrong")                    \
    X(adapter_unsupported, "adapter-unsupported")            \
    X(gpu_busy, "gpu-busy")                                  \
    X(memlock, "memlock")                                    \
    X(open_files_limit, "open-files-limit")                  \
    X(nic_mkeys_exhausted, "nic-mkeys-exhausted")            \
    X(adapter_failed, "adapter-failed")                      \
    X(cuda_failed, "cuda-failed")                            \
    X(module_unreadable, "module-unreadable")                \
    X(ib_core_no_peer_api, "ib-core-no-peer-api")            \
    X(nvidia_symbols_missing, "dkms-nvidia-symbols-missing") \
    X(peermem_stub, "peermem-stub")                          \
    X(symbol_version_mismatch, "symbol-version-mismatch")    \
    X(kernel_headers_missing, "kernel-headers-missing")      \
    X(gpu_header_missing, "gpu-header-missing")              \
    X(dkms_symvers_format, "dkms-symvers-format")            \
    X(dkms_build_failed, "dkms-build-failed")                \
    X(peermem_not_built, "peermem-not-built")                \
    X(secure_boot_key, "secure-boot-key")                    \
    X(duplicate_symbol, "duplicate-symbol")                  \
    X(reload_needed, "reload-needed")                        \
    X(peermem_deadlock, "peermem-deadlock")                  \
    X(peermem_not_loaded, "peermem-not-loaded")              \
    X(acs_redirect, "acs-redirect")                          \
    X(iommu_translating, "iommu-translating")                \
    X(bar1_too_small, "bar1-too-small")                      \
    X(gpu_mr_bad_address, "gpu-mr-bad-address")              \
    X(p2p_path_blocked, "p2p-path-blocked")                  \
    X(data_mismatch, "data-mismatch")                        \
    X(perftest_size_mismatch, "perftest-size-mismatch")      \
    X(dma_buf_unavailable, "dma-buf-unavailable")            \
    X(roce_unreachable, "roce-unreachable")                  \
    X(link_errors, "link-errors")                            \
    X(rank_crashed, "rank-crashed")                          \
    X(collective_timeout, "collective-timeout")              \
    X(flush_secondary_error, "flush-secondary-error")        \
    X(socket_ifname_wrong, "socket-ifname-wrong")            \
    X(hca_selection_wrong, "hca-selection-wrong")            \
    X(nccl_conf_ignored, "nccl-conf-ignored")                \
    X(nccl_socket_fallback, "nccl-socket-fallback")          \
    X(nccl_cannot_detect, "nccl-cannot-detect")              \
    X(vmm_allocation, "vmm-allocation")                      \
    X(subnet_shared, "subnet-shared")                        \
    X(gb10_nic_tx_capped, "gb10-nic-tx-capped")              \
    X(pcie_link_downtrained, "pcie-link-downtrained")        \
    X(mtu_mismatch, "mtu-mismatch")                          \
    X(mtu_small, "mtu-small")                                \
    X(bandwidth_low, "bandwidth-low")                        \
    X(rates_unequal, "rates-unequal")                        \
    X(hosts_differ, "hosts-differ")                          \
    X(gpu_nic_distant, "gpu-nic-distant")                    \
    X(path_unproven, "path-unproven")                        \
    X(peermem_still_loaded, "peermem-still-loaded")          \
    X(next_kernel_unready, "next-kernel-unready")            \
    X(log_unexplained, "log-unexplained")                    \
    X(harmless_line, "harmless-line")                        \
    X(capture_incomplete, "capture-incomplete")              \
    X(acs_unreadable, "acs-unreadable")                      \
    X(modules_unseen, "modules-unseen")                      \
    X(vendor_module, "vendor-module")

#define PEERMEM_ENUMERATOR(enumerator, name) enumerator,
#define PEERMEM_NAME(enumerator, name) name,

enum class Id { PEERMEM_FINDING_IDS(PEERMEM_ENUMERATOR) };
constexpr auto names_of(Id /*tag*/) {
    return std::array{PEERMEM_FINDING_IDS(PEERMEM_NAME)};
}

enum class Severity { error, warning, info };
constexpr auto names_of(Severity /*tag*/) {
    return std::array{"error", "warning", "info"};
}

enum class Actor { user, container_operator, administrator };
constexpr auto names_of(Actor /*tag*/) {
    return std::array{"user", "whoever starts the container", "administrator"};
}

struct Remedy {
    Actor actor;
    std::string action;
    // Empty if no one command does it.
    std::string command{};

    [[nodiscard]] std::string text() const;
    bool operator==(const Remedy&) const = default;
};

struct Finding {
    struct Name {
        Id id;
        std::string subject;

        bool operator==(const Name&) const = default;
    };

    Id id;
    Severity severity;
    std::string subject;
    std::string summary;
    std::vector<std::string> evidence{};
    std::vector<Remedy> fix{};
    // The GPUs and adapters that it concerns. Empty means the whole machine.
    std::vector<std::string> devices{};
    // Set if it merely follows from another finding.
    std::optional<Name> follows{};
};

using Findings = std::vector<Finding>;

void append(Findings& findings, Findings more);
// Lowers every finding that is graver than `limit`.
Findings at_most(Severity limit, Findings findings);
bool has_error(const Findings& findings);
bool has_id(const Findings& findings, Id id);
void order_by_cause(Findings& findings);
// Findings that say the same of one subject become one, with the evidence of all.
Findings merged(Findings findings);
// For findings about another machine.
Findings on_host(const std::string& host, Findings findings);

}  // namespace peermem

#pragma once

// Events in a log whose meaning depends on the rest of it. The rules in explain/rules/ combine them.

#include <vector>

#include "explain/pattern.hpp"

namespace peermem {

// clang-format off
enum class LogEvent : uint8_t {
    // Events that apply to every run in the input. The platform:
    tool, listing, gb10, gb10_claimed, datacentre_gpu, no_gpudirect_gpu, kernel_with_kho, infiniband, roce, aws,
    // The system, for the wording of remedies.
    rhel, ubuntu, pod, apptainer, gpu_operator, network_operator,
    // The module.
    load_invalid, load_unknown_symbol, no_peer_api, module_missing, module_needed, module_listed, module_build,
    compiler_error,
    // Devices.
    port_down, port_active, link_down, link_up, slot_power, link_narrow, acs_redirects, xid, adapter_fatal,
    adapter_recovered, adapter_stalled, adapter_firmware_error, pcie_fatal, pcie_nonfatal, pcie_corrected,
    blocked_task, driver_frame,
    // Limits and the network.
    memlock_limit, memlock_unlimited, bar1_total, mtu, address, port_rate,
    // Measurements, and statements in the user's own words.
    perftest_table, typed_link_rate, hang_reported,
    // The patterns of these events are in messages/.
    stub, wrong_crc, no_provider,

    // The remaining events belong to one run. Launches, processes and settings:
    launch, node_rank, process_start, comm_rank, host_address, setting, nccl, ranks, nodes, test_host, gpu_buffer,
    expandable,
    // NCCL's choices.
    gdr_disabled, gdr_enabled, gdr_in_use, nccl_no_adapter, no_verbs_library, ib_disabled, hca_set, adapter_list,
    socket_network, socket_channel, peer_channel, local_channel, interface_in_use, no_network, ofi_unavailable, distant,
    // The network.
    memlock_named, registration, completion, route_failed, connect_failed, connect_retried, gloo_unconnected, peer_gone,
    rendezvous_failed, ofi_registration_failed, ofi_transfer_failed,
    // Results.
    smallest_size, bus_rate, bus_row, typed_bus_rate, finished, progress,
    // How the run ended.
    timed_out, subgroup_timed_out, absent_rank, exception, killed, killed_for_memory, killed_by_scheduler, terminated,
    exited, failed_rank, warning, failure, traceback, error_word,
    count
};
// clang-format on

constexpr bool is_about_machine(LogEvent event) {
    return event < LogEvent::launch;
}

struct EventPatterns {
    LogEvent event;
    std::vector<LogPattern> patterns;
    Retention retention = Retention::distinct;
    Role role = Role::fact;
};

const std::vector<EventPatterns>& machine_events();
const std::vector<EventPatterns>& run_events();

}  // namespace peermem

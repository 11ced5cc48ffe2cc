#pragma once

// Events in a log whose meaning depends on the rest of it. The rules in explain/rules/ combine them.

#include <cstdint>
#include <vector>

namespace peermem {

// An RE2 expression that starts with literal characters. With seven or more the prefilter finds it anywhere; with
// fewer it is looked for only in the first MiB of the input, which is enough for what people type.
//
// The pattern is matched after curly quotes and backticks have become straight quotes. `\s*` also skips the prefix
// that a launcher puts before the next line. These named groups are kept:
//   number        a decimal number, such as a completion status or a size
//   error         text that starts within 60 bytes of an errno message; that errno becomes the number
//   vendor        the vendor's error code, in decimal or with 0x
//   name, detail  words such as a device, a peer or a setting, and something about it
//   host, rank    the process that the message is about, if it was printed by another
struct LogPattern {
    // `implied_number` is for a message without a number, such as UCX's text for a completion status.
    LogPattern(const char* expression, uint32_t implied_number = 0) : regex(expression), number(implied_number) {}

    // Conditions on the text that ends where the pattern starts, and on the text that starts where it ends.
    LogPattern& preceded_by(const char* expression) {
        before = expression;
        return *this;
    }
    LogPattern& not_preceded_by(const char* expression) {
        not_before = expression;
        return *this;
    }
    LogPattern& not_followed_by(const char* expression) {
        not_after = expression;
        return *this;
    }

    const char* regex;
    uint32_t number;
    const char* before = nullptr;
    const char* not_before = nullptr;
    const char* not_after = nullptr;
};

enum class Retention : uint8_t {
    // Only the first match of a run. The search then pauses, which makes frequent lines cheap.
    first,
    // The first with each number and name.
    distinct,
    // The first with each number and name, from each host and rank.
    by_origin,
    each,
};

enum class Role : uint8_t {
    fact,
    // Distinguishes runs, hosts and ranks. Every process prints such lines, so the search stops after a limit.
    description,
    // Explains the line that it matches.
    diagnosis,
    // Shows that something failed, unless a diagnosis explains the same line.
    failure_indicator,
};

// clang-format off
enum class LogEvent : uint8_t {
    // Events that apply to every run in the input. The platform:
    tool, listing, gb10, gb10_claimed, datacentre_gpu, no_gpudirect_gpu, kernel_with_kho, infiniband, roce, aws,
    arm, x86,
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
    expandable, nccl_release, nccl_frame,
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

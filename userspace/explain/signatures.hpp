#pragma once

// The messages that `explain` knows. Each shows a sign, and explain/rules/table.cpp says what signs mean.

#include <cstdint>
#include <span>
#include <string_view>

namespace peermem {

// clang-format off
enum class LogEvent : uint8_t {
    // What ran, and where.
    nccl, tool, lspci, gb10, no_gpudirect_gpu, gpu_buffer, ranks, nodes,
    // The module and its build.
    load_invalid, load_unknown_symbol, stub, wrong_crc, no_peer_api, no_gpu_symbols, key_rejected, duplicate_export,
    module_missing, module_needed, module_listed, driver_replaced, client_in_a_stack, no_headers, build_failed,
    bad_symvers, autoinstall_failed,
    // Devices.
    no_gpu, gpu_busy, gpu_lost, no_adapter, cannot_open, no_provider, no_verbs_library, port_down, port_active,
    port_lost, slot_power, link_limited, link_narrow, acs_redirects, iommu_fault, distant,
    // Registering memory.
    registration, memlock_named, memlock_limit, memlock_unlimited, bar1_total, bar1_full, keys_exhausted,
    expandable, expandable_advice,
    // NCCL's choices.
    gdr_disabled, gdr_enabled, gdr_in_use, nccl_no_adapter, ib_disabled, hca_set, two_adapters, socket_network, socket_channel,
    local_channel, local_bootstrap,
    // The network.
    no_interface, connect_failed, peer_gone, no_server, route_failed, gid_empty, wrong_device, mtu, address, port_rate,
    // Transfers and their results.
    completion, perftest_table, perftest_options, smallest_size, bus_rate, wrong_values, finished,
    // The job.
    timed_out, sequence, crash, crashed_rank, traceback, library_missing, header_missing, mpi_cxx,
    // What only looks bad, and what we cannot read.
    direct_symbol, no_plugin, no_display, taints, idle_link, write_combining, jobserver, other_provider,
    cpu_frequency, unclean_exit, benign_event, warning, failure,
    count
};
// clang-format on

// A pattern is literal text, of which the first seven characters must be, with these between:
//   *  on to the first place, within 120 characters of this line, where the next text stands
//   ^  the same within 240 characters, over the ends of lines
//   ~  blanks, also the end of a line and the next one's prefix
//   #  a decimal number    @  a hexadecimal one    %  the errno whose text comes within 60 characters, or 0
// Nothing is ever tried twice.
struct Signature {
    LogEvent event;
    std::string_view pattern;
    // Stands for the first number, where the pattern has none.
    uint32_t number = 0;
};

// These make up most of a long log. Their patterns are plain text, which needs no second look.
constexpr bool is_frequent(LogEvent event) {
    return event == LogEvent::nccl || event == LogEvent::gdr_in_use || event == LogEvent::local_channel;
}

inline constexpr size_t min_literal_bytes = 7;
inline constexpr std::string_view pattern_marks = "*^~#@%";

std::span<const Signature> signatures();

}  // namespace peermem

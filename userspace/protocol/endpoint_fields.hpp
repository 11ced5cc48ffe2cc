#pragma once

// The keys of what ends tell each other. Every number that sizes or indexes something is bounded here.

#include <bit>

#include "machine/snapshot_fields.hpp"
#include "protocol/endpoint.hpp"

namespace peermem {

// Only the reader checks, since it alone cannot trust the other side.
inline void require(json::Writer& /*field*/, bool /*holds*/, const char* /*kind*/) {}
inline void require(json::Reader& /*field*/, bool holds, const char* kind) {
    if (!holds) {
        throw Malformed(std::string(" is not ") + kind);
    }
}

inline bool is_rdma_mtu(unsigned mtu) {
    return std::has_single_bit(mtu) && mtu >= 256 && mtu <= 4096;
}

inline bool fits_a_slot(uint32_t slot_bytes, uint32_t messages_per_pass) {
    return slot_bytes > 0 && slot_bytes <= max_message_bytes && slot_bytes % slot_alignment == 0 &&
           messages_per_pass > 0 && messages_per_pass <= max_messages_per_pass;
}

void fields(auto& field, DeviceRef& it) {
    field("nic", it.nic);
    field("port", it.port);
    field("gpu", it.gpu);
    field.optional("data_direct", it.data_direct);
}

void fields(auto& field, Step& it) {
    field("operation", it.operation);
    field("direction", it.direction);
    field("size", it.size);
    field("latency", it.latency);
    require(field, it.size > 0 && it.size <= max_message_bytes, "of a size in range");
}

void fields(auto& field, Latency& it) {
    field("p50", it.p50);
    field("p99", it.p99);
    field("p999", it.p999);
    field("most", it.max);
}

void fields(auto& field, Outcome& it) {
    field("status", it.status);
    field("stage", it.stage);
    field("error_number", it.error_number);
    field("detail", it.detail);
    field("bytes", it.bytes);
    field("bytes_verified", it.bytes_verified);
    field("seconds", it.seconds);
    field("completion_status", it.completion_status);
    field("greeted", it.handshake_done);
    field("pattern_share", it.pattern_share);
    field("checker", it.verifier);
    field("copy_reason", it.copy_reason);
    field("latency", it.latency);
    field.optional("streams", it.streams);
    field.optional("lacks_cpus", it.lacks_cpus);
    field.optional("failed_access", it.failed_access);
    field.optional("adapter_event", it.adapter_event);
    field.optional("kernel_messages", it.kernel_messages);
    require(field, it.kernel_messages.size() <= max_messages_about_a_device, "within the limit on kernel messages");
}

void fields(auto& field, Preferences& it) {
    field("gid_index", it.gid_index);
    field("mtu", it.mtu);
    field("pkey", it.pkey);
    field("service_level", it.service_level);
    field("traffic_class", it.traffic_class);
    field.optional("job_gid_index", it.job_gid_index);
    field.optional("offers_ece", it.offers_ece);
    field.optional("is_loopback", it.is_loopback);
    require(field, (!it.mtu || is_rdma_mtu(*it.mtu)) && it.service_level.value_or(0) < 16, "in range");
}

void fields(auto& field, Layout& it) {
    field("streams", it.streams);
    field("slot_bytes", it.slot_bytes);
    field("messages_per_pass", it.messages_per_pass);
    field("misaligned", it.misaligned);
    require(field, it.streams <= max_streams && fits_a_slot(it.slot_bytes, it.messages_per_pass), "in range");
}

void fields(auto& field, EndpointSpec& it) {
    field("path", it.path);
    field("allocation", it.allocation);
    field("place", it.device);
    field("layout", it.layout);
    field("preferences", it.preferences);
    require(field, it.path == Path::host || it.device.gpu, "complete without a GPU");
}

void fields(auto& field, MemoryRegionRef& it) {
    field("address", it.address);
    field("key", it.key);
}

void fields(auto& field, QpNumbers& it) {
    field("data_queue", it.data_qpn);
    field("note_queue", it.control_qpn);
}

void fields(auto& field, Ece& it) {
    field("vendor", it.vendor);
    field("options", it.options);
}

void fields(auto& field, ConnectionInfo& it) {
    field("is_ethernet", it.is_ethernet);
    field("needs_global_route", it.needs_global_route);
    field("lid", it.lid);
    field("mtu", it.mtu);
    field("gids", it.gids);
    field("pkeys", it.pkeys);
    field("reads_in_flight", it.max_rd_atomic);
    field("first_sequence_number", it.psn);
    field("streams", it.streams);
    field("slot_bytes", it.slot_bytes);
    field("messages_per_pass", it.messages_per_pass);
    field("slots", it.slots);
    field("mailboxes", it.control_blocks);
    field.optional("limits_messages", it.limits_messages);
    field.optional("ece", it.ece);
    field.optional("data_direct_problem", it.data_direct_problem);
    constexpr size_t max_table_size = 1024;
    require(field,
            is_rdma_mtu(it.mtu) && it.gids.size() <= max_table_size && it.pkeys.size() <= max_table_size &&
                !it.streams.empty() && it.streams.size() <= max_streams &&
                fits_a_slot(it.slot_bytes, it.messages_per_pass),
            "in range");
}

}  // namespace peermem

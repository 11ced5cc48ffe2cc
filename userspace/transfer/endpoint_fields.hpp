#pragma once

// The keys of what ends tell each other. Every number that sizes or indexes something is bounded here.

#include <bit>

#include "machine/snapshot_fields.hpp"
#include "transfer/endpoint.hpp"

namespace peermem {

// Only the reader checks, since it alone cannot trust the other side.
inline void require(json::Writer& /*field*/, bool /*holds*/, const char* /*kind*/) {}
inline void require(json::Reader& /*field*/, bool holds, const char* kind) {
    json::expect(holds, kind);
}

inline bool is_rdma_mtu(unsigned mtu) {
    return std::has_single_bit(mtu) && mtu >= 256 && mtu <= 4096;
}

inline bool fits_a_slot(uint32_t slot_bytes, uint32_t messages_per_pass) {
    return slot_bytes > 0 && slot_bytes <= largest_message && slot_bytes % slot_alignment == 0 &&
           messages_per_pass > 0 && messages_per_pass <= most_messages_per_pass;
}

void fields(auto& field, Place& it) {
    field("nic", it.nic);
    field("port", it.port);
    field("gpu", it.gpu);
}

void fields(auto& field, Step& it) {
    field("operation", it.operation);
    field("direction", it.direction);
    field("size", it.size);
    field("latency", it.latency);
    require(field, it.size > 0 && it.size <= largest_message, "of a size in range");
}

void fields(auto& field, Latency& it) {
    field("p50", it.p50);
    field("p99", it.p99);
    field("p999", it.p999);
    field("most", it.most);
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
    field("greeted", it.greeted);
    field("pattern_share", it.pattern_share);
    field("checker", it.checker);
    field("copy_reason", it.copy_reason);
    field("latency", it.latency);
}

void fields(auto& field, Preferences& it) {
    field("gid_index", it.gid_index);
    field("mtu", it.mtu);
    field("pkey", it.pkey);
    field("service_level", it.service_level);
    field("traffic_class", it.traffic_class);
    require(field, (!it.mtu || is_rdma_mtu(*it.mtu)) && it.service_level.value_or(0) < 16, "in range");
}

void fields(auto& field, Layout& it) {
    field("streams", it.streams);
    field("slot_bytes", it.slot_bytes);
    field("messages_per_pass", it.messages_per_pass);
    field("misaligned", it.misaligned);
    require(field, it.streams <= most_streams && fits_a_slot(it.slot_bytes, it.messages_per_pass), "in range");
}

void fields(auto& field, EndSpec& it) {
    field("path", it.path);
    field("allocation", it.allocation);
    field("place", it.place);
    field("layout", it.layout);
    field("preferences", it.preferences);
    require(field, it.path == Path::host || it.place.gpu, "complete without a GPU");
}

void fields(auto& field, Area& it) {
    field("address", it.address);
    field("key", it.key);
}

void fields(auto& field, StreamCard& it) {
    field("data_queue", it.data_queue);
    field("note_queue", it.note_queue);
}

void fields(auto& field, Card& it) {
    field("is_ethernet", it.is_ethernet);
    field("needs_global_route", it.needs_global_route);
    field("lid", it.lid);
    field("mtu", it.mtu);
    field("gids", it.gids);
    field("pkeys", it.pkeys);
    field("reads_in_flight", it.reads_in_flight);
    field("first_sequence_number", it.first_sequence_number);
    field("streams", it.streams);
    field("slot_bytes", it.slot_bytes);
    field("messages_per_pass", it.messages_per_pass);
    field("slots", it.slots);
    field("mailboxes", it.mailboxes);
    field.optional("limits_messages", it.limits_messages);
    constexpr size_t longest_table = 1024;
    require(field,
            is_rdma_mtu(it.mtu) && it.gids.size() <= longest_table && it.pkeys.size() <= longest_table &&
                !it.streams.empty() && it.streams.size() <= most_streams &&
                fits_a_slot(it.slot_bytes, it.messages_per_pass),
            "in range");
}

}  // namespace peermem

#pragma once

#include "protocol/endpoint_fields.hpp"
#include "protocol/ranks.hpp"

namespace peermem {

void fields(auto& field, CollectiveOptions& it) {
    field("bytes", it.bytes);
    field("milliseconds", it.milliseconds);
    field("stall_seconds", it.stall_seconds);
    require(field, it.bytes >= min_collective_bytes && it.bytes <= max_collective_bytes && it.stall_seconds > 0,
            "in range");
}

void fields(auto& field, RankSpec& it) {
    field("rank", it.rank);
    field("gpu", it.gpu);
    field("host_id", it.host_id);
}

void fields(auto& field, StartRanks& it) {
    field("ranks", it.ranks);
    field("world_size", it.world_size);
    field("library", it.library);
    field("requires_library", it.requires_library);
    field("environment", it.environment);
    field("options", it.options);
    const auto is_in_the_world = [&](const RankSpec& spec) { return spec.rank < it.world_size; };
    require(field,
            it.ranks.size() <= max_ranks_per_node && it.world_size <= max_world_size &&
                std::ranges::all_of(it.ranks, is_in_the_world),
            "in range");
}

void fields(auto& field, RunRanks& it) {
    field("unique_id", it.unique_id);
    field("seed", it.seed);
}

void fields(auto& field, NcclRoute& it) {
    field("network", it.network);
    field("bootstrap_interface", it.bootstrap_interface);
    field("adapters", it.adapters);
    field("direct_channels", it.direct_channels);
    field("staged_channels", it.staged_channels);
    field("has_unnamed_adapter", it.has_unnamed_adapter);
    field("has_nvswitch", it.has_nvswitch);
}

void fields(auto& field, CollectiveTiming& it) {
    field("collective", it.collective);
    field("bytes", it.bytes);
    field("calls", it.calls);
    field("seconds", it.seconds);
    require(field, it.calls > 0 && it.seconds > 0, "in range");
}

void fields(auto& field, RankState& it) {
    field("rank", it.rank);
    field("stage", it.stage);
    field("fault", it.fault);
    field("detail", it.detail);
    field("activity", it.activity);
    field("call", it.call);
    field("library", it.library);
    field("version", it.version);
    field("unique_id", it.unique_id);
    field("timings", it.timings);
    field("route", it.route);
    field("log", it.log);
    require(field, it.stage != RankStage::finished || it.timings.size() == names_of(Collective{}).size(), "complete");
}

void fields(auto& field, RankStates& it) {
    field("ranks", it.ranks);
}

}  // namespace peermem

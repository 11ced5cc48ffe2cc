#pragma once

#include "protocol/endpoint_fields.hpp"
#include "protocol/ranks.hpp"

namespace peermem {

WIRE_FIELDS_IF(CollectiveOptions,
               (it.bytes >= min_collective_bytes && it.bytes <= max_collective_bytes && it.stall_seconds > 0), bytes,
               milliseconds, stall_seconds);
WIRE_FIELDS(RankSpec, rank, gpu, host_id);
WIRE_FIELDS_IF(StartRanks,
               (it.ranks.size() <= max_ranks_per_node && it.world_size <= max_world_size &&
                std::ranges::all_of(it.ranks, [&](const RankSpec& spec) { return spec.rank < it.world_size; })),
               ranks, world_size, library, requires_library, environment, options);
WIRE_FIELDS(RunRanks, unique_id, seed);
WIRE_FIELDS(NcclRoute, network, bootstrap_interface, adapters, direct_channels, staged_channels, has_unnamed_adapter,
            has_nvswitch);
WIRE_FIELDS_IF(CollectiveTiming, (it.calls > 0 && it.seconds > 0), collective, bytes, calls, seconds);
WIRE_FIELDS_IF(RankState, (it.stage != RankStage::finished || it.timings.size() == names_of(Collective{}).size()), rank,
               stage, fault, detail, activity, call, library, version, unique_id, timings, route, log);
WIRE_FIELDS(RankStates, ranks);

}  // namespace peermem

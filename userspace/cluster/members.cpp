#include "cluster/members.hpp"

#include "protocol/shared_fields.hpp"

namespace peermem {

WIRE_FIELDS(Remedy, actor, action, command);
WIRE_FIELDS(Scope, kind, name, host);
WIRE_FIELDS(Finding, id, severity, subject, summary, brief, evidence, remedies, scopes, circumstances, ruled_out);
WIRE_FIELDS(Examined, kind, subject, result, omission);
WIRE_FIELDS(Examination, items, transferred);
WIRE_FIELDS(AbsentDevice, is_gpu, name);
WIRE_FIELDS(Rail, device, subnets, is_ethernet, in_software, has_gpudirect);
WIRE_FIELDS_IF(Limit, (it.crossings == 1 || it.crossings == 2), key, gbps, name, crossings);
WIRE_FIELDS(EndLimits, links, is_distant, memory_crossings, min_streams);
WIRE_FIELDS(RailProfile, device, kind, board_id, firmware, port_gbps, ceiling_gbps, limited_by, narrowest);
WIRE_FIELDS(HostConfig, host, values);
WIRE_FIELDS_IF(Member,
               (it.examination.transferred >= Transferred::gpu_memory &&
                it.examination.transferred <= Transferred::nothing && it.rails.size() <= max_rails &&
                it.rails.size() == it.limits.size()),
               config, examination, findings, path, rails, limits, ports, absent_devices, profiles, gpu_model,
               adapter_model, gpus);
WIRE_FIELDS(NodePair, lower, higher);
WIRE_FIELDS(NodeRail, node, rail);
WIRE_FIELDS(RoundPlan, round, in_software, corrupting);
WIRE_FIELDS(SideState, seed, outcomes, infos);
WIRE_FIELDS(ConnectionOutcomes, sent, received);
WIRE_FIELDS_IF(NcclNode,
               (it.rails.size() == it.limits.size() &&
                std::ranges::all_of(it.rails, [](const Rail& rail) { return rail.device.gpu.has_value(); })),
               host, scope, gpus, has_busy_gpus, has_gpudirect, rails, limits, interfaces, nics, is_arm, dead_rails,
               has_nvlink_board);
WIRE_FIELDS_IF(NcclOrder, (it.start.empty() || it.start.size() == it.members.size()), members, start, run);
WIRE_FIELDS(NodeAnswer, ranks, problem, is_cut_short);

WIRE_KIND(Outcomes);

WIRE_CODEC(Member);
WIRE_CODEC(RoundPlan);
WIRE_CODEC(SideState);
WIRE_CODEC(Outcomes);
WIRE_CODEC(NcclNode);
WIRE_CODEC(NcclOrder);
WIRE_CODEC(NodeAnswer);

}  // namespace peermem

#include "cluster/members.hpp"

#include "machine/modules/names.hpp"
#include "protocol/rank_fields.hpp"

namespace peermem {

void fields(auto& field, Remedy& it) {
    field("actor", it.actor);
    field("action", it.action);
    field("command", it.command);
}

void fields(auto& field, Scope& it) {
    field("kind", it.kind);
    field("name", it.name);
    field("host", it.host);
}

void fields(auto& field, Finding& it) {
    field("id", it.id);
    field("severity", it.severity);
    field("subject", it.subject);
    field("summary", it.summary);
    field("brief", it.brief);
    field("evidence", it.evidence);
    field("remedies", it.remedies);
    field("scopes", it.scopes);
    field("circumstances", it.circumstances);
    field("ruled_out", it.ruled_out);
}

void fields(auto& field, AbsentDevice& it) {
    field("is_gpu", it.is_gpu);
    field("name", it.name);
}

void fields(auto& field, Rail& it) {
    field("device", it.device);
    field("subnets", it.subnets);
    field("is_ethernet", it.is_ethernet);
    field("in_software", it.in_software);
    field("has_gpudirect", it.has_gpudirect);
}

void fields(auto& field, Limit& it) {
    field("key", it.key);
    field("gbps", it.gbps);
    field("name", it.name);
    field("crossings", it.crossings);
    require(field, it.crossings == 1 || it.crossings == 2, "in range");
}

void fields(auto& field, EndLimits& it) {
    field("links", it.links);
    field("is_distant", it.is_distant);
    field("memory_crossings", it.memory_crossings);
    field("min_streams", it.min_streams);
}

void fields(auto& field, RailProfile& it) {
    field("device", it.device);
    field("kind", it.kind);
    field("board_id", it.board_id);
    field("firmware", it.firmware);
    field("port_gbps", it.port_gbps);
    field("ceiling_gbps", it.ceiling_gbps);
    field("limited_by", it.limited_by);
    field("narrowest", it.narrowest);
}

void fields(auto& field, Member& it) {
    field("host", it.config.host);
    field("config", it.config.values);
    field("proved", it.proved);
    require(field, it.proved >= Proved::gpudirect && it.proved <= Proved::nothing, "in range");
    field("findings", it.findings);
    field("path", it.path);
    field("rails", it.rails);
    field("limits", it.limits);
    field("ports", it.ports);
    field("absent_devices", it.absent_devices);
    field("profiles", it.profiles);
    field("unexamined", it.unexamined);
    require(field, it.rails.size() <= max_rails && it.rails.size() == it.limits.size(), "in range");
}

void fields(auto& field, NodePair& it) {
    field("lower", it.lower);
    field("higher", it.higher);
}

void fields(auto& field, NodeRail& it) {
    field("node", it.node);
    field("rail", it.rail);
}

void fields(auto& field, RoundPlan& it) {
    field("round", it.round);
    field("in_software", it.in_software);
    field("corrupting", it.corrupting);
}

void fields(auto& field, SideState& it) {
    field("seed", it.seed);
    field("outcomes", it.outcomes);
    field("infos", it.infos);
}

void fields(auto& field, ConnectionOutcomes& it) {
    field("sent", it.sent);
    field("received", it.received);
}

void fields(auto& field, NcclNode& it) {
    field("host", it.host);
    field("scope", it.scope);
    field("gpus", it.gpus);
    field("has_busy_gpus", it.has_busy_gpus);
    field("has_gpudirect", it.has_gpudirect);
    field("rails", it.rails);
    field("limits", it.limits);
    field("interfaces", it.interfaces);
    field("nics", it.nics);
    const auto has_gpu = [](const Rail& rail) { return rail.device.gpu.has_value(); };
    require(field, it.rails.size() == it.limits.size() && std::ranges::all_of(it.rails, has_gpu), "in range");
}

void fields(auto& field, NcclOrder& it) {
    field("members", it.members);
    field("start", it.start);
    field("run", it.run);
    require(field, it.start.empty() || it.start.size() == it.members.size(), "in range");
}

void fields(auto& field, NodeAnswer& it) {
    field("ranks", it.ranks);
    field("problem", it.problem);
    field("is_cut_short", it.is_cut_short);
}

namespace {

// The number tells apart builds of one version that exchange other messages.
std::string own_version() {
    return std::string(version) + ", cluster protocol 6";
}

template <class Body>
std::string wrap(const Body& body) {
    return json::dump({{"version", own_version()}, {"body", json::write(body)}});
}

// All ranks must follow one schedule, so unlike an agent they must be of exactly the same version.
template <class Body>
Body unwrap(std::string_view text) {
    const json::Value message = json::parse(text);
    if (const auto other = json::get<std::string>(message, "version"); other != own_version()) {
        throw Malformed("it runs peermem-check " + other + ", and this rank " + own_version());
    }
    return json::get<Body>(message, "body");
}

}  // namespace

std::string encode(const Member& member) {
    return wrap(member);
}

std::string encode(const RoundPlan& plan) {
    return wrap(plan);
}

std::string encode(const SideState& state) {
    return wrap(state);
}

std::string encode(const Outcomes& outcomes) {
    return wrap(outcomes);
}

std::string encode(const NcclNode& node) {
    return wrap(node);
}

std::string encode(const NcclOrder& order) {
    return wrap(order);
}

std::string encode(const NodeAnswer& answer) {
    return wrap(answer);
}

NcclNode decode_nccl_node(std::string_view text) {
    return unwrap<NcclNode>(text);
}

NcclOrder decode_nccl_order(std::string_view text) {
    return unwrap<NcclOrder>(text);
}

NodeAnswer decode_node_answer(std::string_view text) {
    return unwrap<NodeAnswer>(text);
}

Member decode_member(std::string_view text) {
    return unwrap<Member>(text);
}

RoundPlan decode_round_plan(std::string_view text) {
    return unwrap<RoundPlan>(text);
}

SideState decode_side_state(std::string_view text) {
    return unwrap<SideState>(text);
}

Outcomes decode_outcomes(std::string_view text) {
    return unwrap<Outcomes>(text);
}

}  // namespace peermem

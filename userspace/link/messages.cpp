#include "link/messages.hpp"

#include "os/text.hpp"
#include "protocol/endpoint_fields.hpp"

namespace peermem {

void fields(auto& field, LinkPort& it) {
    field("nic", it.nic);
    field("interface", it.interface);
    field("has_carrier", it.has_carrier);
    field("subnets", it.subnets);
    field("reason_to_leave", it.reason_to_leave);
    field("pci_address", it.pci_address);
    require(field, is_plain_device_name(it.nic) && is_plain_device_name(it.interface), "of plain names");
}

void fields(auto& field, Arrival& it) {
    field("interface", it.interface);
    field("remote_interface", it.remote_interface);
    field("is_direct", it.is_direct);
}

void fields(auto& field, KnownHost& it) {
    field("address", it.address);
    field("source", it.source);
}

void fields(auto& field, LinkSurvey& it) {
    field("ports", it.ports);
    field("has_netplan", it.has_netplan);
    field("has_infiniband", it.has_infiniband);
    field("routes", it.routes);
    field("known_hosts", it.known_hosts);
    field("nccl_variables", it.nccl_variables);
    field("bootstrap_subnet", it.bootstrap_subnet);
    field("arrivals", it.arrivals);
}

void fields(auto& field, PortSetting& it) {
    field("nic", it.nic);
    field("interface", it.interface);
    field("address", it.address);
    require(field, is_plain_device_name(it.interface) && it.address.is_ipv4(), "a plain name with an IPv4 address");
}

void fields(auto& field, LinkSetting& it) {
    field("ports", it.ports);
    field("nccl", it.nccl);
    const auto is_one_line = [](const auto& entry) { return !contains(entry.first + entry.second, "\n"); };
    require(field, std::ranges::all_of(it.nccl, is_one_line), "one line for each variable");
}

void fields(auto& field, LinkRequest& it) {
    field("action", it.action);
    field("peer", it.peer);
    field("link_ids", it.link_ids);
    field("own_token", it.own_token);
    field("peer_token", it.peer_token);
    field("setting", it.setting);
}

void fields(auto& field, LinkReply& it) {
    field("host_name", it.host_name);
    field("link_ids", it.link_ids);
    field("problem", it.problem);
    field("next_step", it.next_step);
    field("survey", it.survey);
    field("lines", it.lines);
    field("left", it.left);
    field("is_farewell", it.is_farewell);
}

namespace {

constexpr const char* link_protocol_key = "peermem-link";
constexpr unsigned link_protocol_version = 2;

// The first newline ends whatever a login script may have left unfinished.
template <class Message>
std::string encode_link_message(const Message& message) {
    return "\n" + json::dump({{link_protocol_key, link_protocol_version}, {"body", json::write(message)}});
}

template <class Message>
std::optional<Message> decode_link_message(std::string_view line) {
    if (!line.starts_with('{') || !contains(line, link_protocol_key)) {
        return std::nullopt;
    }
    const json::Value message = json::parse(line);
    if (json::get<unsigned>(message, link_protocol_key) != link_protocol_version) {
        throw Malformed("it is another version, with an incompatible protocol");
    }
    return json::get<Message>(message, "body");
}

}  // namespace

std::string encode(const LinkRequest& request) {
    return encode_link_message(request);
}

std::string encode(const LinkReply& reply) {
    return encode_link_message(reply);
}

std::optional<LinkRequest> decode_link_request(std::string_view line) {
    return decode_link_message<LinkRequest>(line);
}

std::optional<LinkReply> decode_link_reply(std::string_view line) {
    return decode_link_message<LinkReply>(line);
}

bool is_plain_device_name(std::string_view name) {
    const auto is_plain = [](unsigned char it) { return std::isalnum(it) != 0 || it == '_' || it == '-' || it == '.'; };
    return !name.empty() && std::isalnum(static_cast<unsigned char>(name[0])) != 0 &&
           std::ranges::all_of(name, is_plain);
}

}  // namespace peermem

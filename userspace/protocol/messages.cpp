#include "protocol/messages.hpp"

#include "protocol/rank_fields.hpp"

namespace peermem {

void fields(auto& field, AskGpus& it) {
    field("count_users", it.count_users);
}

void fields(auto& field, AskCounters& it) {
    field("port", it.port);
}

void fields(auto& field, Open& it) {
    field("ends", it.endpoints);
    require(field, it.endpoints.size() <= max_endpoints, "within the limit on endpoints");
}

void fields(auto& field, AddressVector& it) {
    field("gid_index", it.gid_index);
    field("far_gid", it.remote_gid);
    field("pkey_index", it.pkey_index);
    field("mtu", it.mtu);
    require(field, is_rdma_mtu(it.mtu), "in range");
}

void fields(auto& field, Connect::Entry& it) {
    field("end", it.endpoint);
    field("far", it.remote);
    field("route", it.route);
}

void fields(auto& field, Connect& it) {
    field("entries", it.entries);
}

void fields(auto& field, Task& it) {
    field("end", it.endpoint);
    field("step", it.step);
    field("seed", it.seed);
    field("milliseconds", it.milliseconds);
    field("passes", it.passes);
    field.optional("most_messages", it.max_messages);
    require(field, it.passes > 0 && std::chrono::milliseconds(it.milliseconds) <= max_duration, "in range");
}

void fields(auto& field, Measure& it) {
    field("tasks", it.tasks);
}

void fields(auto& field, Abandon& it) {
    field("end", it.endpoint);
    require(field, it.endpoint < max_endpoints, "in range");
}

void fields(auto& field, Greeting& it) {
    field("version", it.version);
    field("snapshot", it.snapshot);
    field.optional("boot_id", it.boot_id);
    field.optional("takes_remember", it.takes_remember);
}

void fields(auto& field, Alive& it) {
    field.optional("call", it.call);
}

void fields(auto& field, Remember& it) {
    field("passed", it.update.passed);
    field("failed", it.update.failed);
    field("hold", it.update.hold);
}

void fields(auto& field, Remembered& it) {
    field("problem", it.problem);
}

void fields(auto& field, Counters& it) {
    field("values", it.values);
}

void fields(auto& field, Reached& it) {
    field("end", it.endpoint);
    field("stage", it.stage);
    field("bytes", it.bytes);
}

void fields(auto& field, Finished& it) {
    field("end", it.endpoint);
    field("outcome", it.outcome);
    field("card", it.info);
}

namespace {

constexpr const char* protocol_key = "peermem-protocol";

template <class Message>
std::string encode_message(const Message& message) {
    return json::dump({{"body", std::visit([](const auto& body) { return json::write(body); }, message)},
                       {"kind", message.index()},
                       {protocol_key, protocol_version}});
}

template <class Message, size_t Kind = 0>
std::optional<Message> decode_body(const json::Value& message) {
    if constexpr (Kind == std::variant_size_v<Message>) {
        return std::nullopt;
    } else if (json::get<size_t>(message, "kind") == Kind) {
        return json::get<std::variant_alternative_t<Kind, Message>>(message, "body");
    } else {
        return decode_body<Message, Kind + 1>(message);
    }
}

template <class Message>
std::optional<Message> decode_message(std::string_view line) {
    try {
        const json::Value message = json::parse(line);
        return json::get<unsigned>(message, protocol_key) == protocol_version ? decode_body<Message>(message)
                                                                              : std::nullopt;
    } catch (const Malformed&) {
        return std::nullopt;
    }
}

}  // namespace

std::string encode(const Request& request) {
    return encode_message(request);
}

std::string encode(const Reply& reply) {
    return encode_message(reply);
}

std::optional<Request> decode_request(std::string_view line) {
    return decode_message<Request>(line);
}

std::optional<Reply> decode_reply(std::string_view line) {
    return decode_message<Reply>(line);
}

std::string_view message_in(std::string_view line) {
    // Keys are written in alphabetical order.
    const size_t start = line.rfind("{\"body\":");
    return line.find(protocol_key) == std::string_view::npos ? "" : line.substr(start < line.size() ? start : 0);
}

bool is_of_another_protocol(std::string_view line) {
    try {
        return json::get<unsigned>(json::parse(line), protocol_key) != protocol_version;
    } catch (const Malformed&) {
        return false;
    }
}

}  // namespace peermem

#include "transfer/protocol.hpp"

#include "machine/names.hpp"
#include "machine/snapshot_fields.hpp"

namespace peermem {

void fields(auto& field, AskGpus& it) {
    field("count_users", it.count_users);
}

void fields(auto& field, Job& it) {
    field("path", it.path);
    field("nic", it.nic);
    field("port", it.port);
    field("gpu", it.gpu);
    json::expect(it.path == Path::host || it.gpu, "complete without a GPU");
}

void fields(auto& field, TransferResult& it) {
    field("job", it.job);
    field("operation", it.operation);
    field("direction", it.direction);
    field("status", it.status);
    field("stage", it.stage);
    field("error_number", it.error_number);
    field("detail", it.detail);
    field("bytes", it.bytes);
    field("bytes_verified", it.bytes_verified);
    field("gbps", it.gbps);
}

void fields(auto& field, Pending& it) {
    field("result", it.result);
}

namespace {

template <class Message>
std::string encode_message(const Message& message) {
    return json::dump({{"version", std::string(version)},
                       {"kind", message.index()},
                       {"body", std::visit([](const auto& body) { return json::write(body); }, message)}});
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
        return json::get<std::string>(message, "version") == version ? decode_body<Message>(message) : std::nullopt;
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

}  // namespace peermem

#include "transfer/protocol.hpp"

#include <nlohmann/json.hpp>

#include "machine/names.hpp"

namespace peermem {

using Json = nlohmann::json;

// nlohmann-json finds these by name, in the namespace of the type.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define BY_NAME(Enum)                                             \
    static void to_json(Json& json, Enum value) {                 \
        json = std::string(name_of(value));                       \
    }                                                             \
    static void from_json(const Json& json, Enum& value) {        \
        value = from_name<Enum>(json.get<std::string>()).value(); \
    }

BY_NAME(SurveyState)
BY_NAME(PortState)
BY_NAME(Path)
BY_NAME(Operation)
BY_NAME(Direction)
BY_NAME(Status)
BY_NAME(Stage)
// NOLINTEND(bugprone-macro-parentheses)

static void to_json(Json& json, const PciAddress& address) {
    json = address.text();
}
static void from_json(const Json& json, PciAddress& address) {
    address = PciAddress::parse(json.get<std::string>()).value();
}

static void to_json(Json& json, const Job& job) {
    json = {{"path", job.path}, {"nic", job.nic}, {"port", job.port}};
    if (job.gpu) {
        json["gpu"] = *job.gpu;
    }
}
static void from_json(const Json& json, Job& job) {
    job = {json.at("path").get<Path>(), json.at("nic"), json.at("port"), std::nullopt};
    if (job.path != Path::host) {
        job.gpu = json.at("gpu").get<PciAddress>();
    }
}

template <class Empty>
requires std::is_empty_v<Empty>
static void to_json(Json& json, const Empty& /*empty*/) {
    json = nullptr;
}
template <class Empty>
requires std::is_empty_v<Empty>
static void from_json(const Json& /*json*/, Empty& /*empty*/) {}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(AskGpus, count_users)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Port, device, number, state, detail)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Gpu, address, ordinal, name, integrated, supports_rdma, supports_dma_buf,
                                   other_users)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Survey<Port>, state, problem, items)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Survey<Gpu>, state, problem, items)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TransferResult, job, operation, direction, status, stage, error_number, detail,
                                   bytes, bytes_verified, gbps)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Pending, result)

namespace {

template <class Message>
std::string encode_message(const Message& message) {
    const Json json{
        {"version", std::string(version)},
        {"kind", message.index()},
        {"body", std::visit([](const auto& body) { return Json(body); }, message)},
    };
    return json.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n";
}

template <class Message, size_t Kind = 0>
std::optional<Message> decode_body(const Json& json) {
    if constexpr (Kind == std::variant_size_v<Message>) {
        return std::nullopt;
    } else if (json.at("kind") == Kind) {
        return json.at("body").get<std::variant_alternative_t<Kind, Message>>();
    } else {
        return decode_body<Message, Kind + 1>(json);
    }
}

template <class Message>
std::optional<Message> decode_message(std::string_view line) {
    try {
        const Json json = Json::parse(line);
        return json.at("version") == std::string(version) ? decode_body<Message>(json) : std::nullopt;
    } catch (const Json::exception&) {
        return std::nullopt;
    } catch (const std::bad_optional_access&) {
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

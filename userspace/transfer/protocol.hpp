#pragma once

// What the tool and its worker say to each other: one JSON object a line.

#include <string>
#include <variant>

#include "transfer/result.hpp"

namespace peermem {

struct AskPorts {};
struct AskGpus {
    bool count_users = false;
};
using Request = std::variant<AskPorts, AskGpus, Job>;

// What to report should the worker never speak again.
struct Pending {
    TransferResult result;
};
struct JobDone {};
using Reply = std::variant<Survey<Port>, Survey<Gpu>, Pending, TransferResult, JobDone>;

inline constexpr size_t longest_message = size_t{1} << 20;

std::string encode(const Request& request);
std::string encode(const Reply& reply);
// Nothing for a line that is malformed or comes from another version.
std::optional<Request> decode_request(std::string_view line);
std::optional<Reply> decode_reply(std::string_view line);

}  // namespace peermem

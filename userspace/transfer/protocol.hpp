#pragma once

// What the tool and a worker say to each other, here or over ssh: one JSON object a line.

#include <map>
#include <string>
#include <variant>

#include "transfer/ends.hpp"

namespace peermem {

// Raised with every change to what is said here, to the engine's notes, or to the pattern.
inline constexpr unsigned protocol_version = 1;

struct AskPorts {};
struct AskGpus {
    bool count_users = false;
};
struct AskCounters {
    Place port;
};

// The next four get one Finished for each end that they name. Ends are numbered as Open lists them.
struct Open {
    std::vector<EndSpec> ends;
};
struct Connect {
    struct Entry {
        uint32_t end = 0;
        Card far;
        Route route;
    };
    std::vector<Entry> entries;
};
struct Measure {
    std::vector<Task> tasks;
};
struct Close {};
// The other end has failed, so this one need not wait for it long.
struct Abandon {
    uint32_t end = 0;
};
using Request = std::variant<AskPorts, AskGpus, AskCounters, Open, Connect, Measure, Close, Abandon>;

// An agent's first words.
struct Greeting {
    std::string version;
    std::string snapshot;
};
// Once a second while a request is being worked on.
struct Alive {};
struct Counters {
    std::map<std::string, uint64_t> values;
};
// What to report should the worker never speak again.
struct Reached {
    uint32_t end = 0;
    Stage stage = Stage::not_started;
    uint64_t bytes = 0;
};
struct Finished {
    uint32_t end = 0;
    Outcome outcome;
    // In answer to Open.
    std::optional<Card> card{};
};
using Reply = std::variant<Greeting, Alive, Survey<Port>, Survey<Gpu>, Counters, Reached, Finished>;

inline constexpr size_t longest_request = size_t{1} << 20;
inline constexpr size_t longest_reply = size_t{8} << 20;

std::string encode(const Request& request);
std::string encode(const Reply& reply);
// Nothing for a line that is malformed, out of bounds, or of another protocol.
std::optional<Request> decode_request(std::string_view line);
std::optional<Reply> decode_reply(std::string_view line);
bool is_of_another_protocol(std::string_view line);

}  // namespace peermem

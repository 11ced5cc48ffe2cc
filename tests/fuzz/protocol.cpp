// What an agent, the tool and a rank read from another machine.

#include <cstdlib>

#include "cluster/members.hpp"
#include "link/plan.hpp"
#include "protocol/addressing.hpp"
#include "protocol/messages.hpp"

using namespace peermem;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    const std::string_view line(reinterpret_cast<const char*>(data), size);
    if (const auto request = decode_request(line); request && !decode_request(encode(*request))) {
        abort();
    }
    const auto reply = decode_reply(line);
    if (const auto* finished = reply ? std::get_if<Finished>(&*reply) : nullptr;
        finished != nullptr && finished->info) {
        negotiate(*finished->info, *finished->info);
        combine(finished->outcome, finished->outcome);
    }
    read_nccl_route(line);
    try {
        if (const auto link = decode_link_reply(line)) {
            plan_link({link->survey, link->survey});
        }
        decode_link_request(line);
        decode_member(line);
    } catch (const Error&) {
        return 0;
    } catch (const Malformed&) {
        return 0;
    }
    return 0;
}

#include "protocol/endpoint.hpp"

#include "findings/completion_status.hpp"

namespace peermem {
namespace {

int weight(const Outcome& outcome) {
    if (outcome.is_ok()) {
        return 0;
    }
    if (outcome.stage == Stage::verify) {
        return 9;
    }
    if (outcome.lost_its_adapter()) {
        return outcome.adapter_event == AdapterEvent::fatal ? 8 : 7;
    }
    // An endpoint that was stopped explains the other endpoint's timeout.
    if (outcome.is_unfinished()) {
        return 4;
    }
    if (outcome.stage != Stage::transfer) {
        return outcome.went_wrong() ? 6 : 5;
    }
    if (outcome.status == Status::timeout) {
        return 1;
    }
    return outcome.completion_status == completion::flushed ? 2 : 3;
}

}  // namespace

const Outcome& root_failure(const Outcome& one, const Outcome& other) {
    return weight(other) > weight(one) ? other : one;
}

Outcome combine(const Outcome& sender, const Outcome& receiver) {
    Outcome both = root_failure(receiver, sender);
    both.bytes = receiver.bytes;
    both.handshake_done = sender.handshake_done && receiver.handshake_done;
    both.pattern_share = std::max(sender.pattern_share, receiver.pattern_share);
    both.streams = std::min(sender.streams, receiver.streams);
    both.lacks_cpus = sender.lacks_cpus || receiver.lacks_cpus;
    both.verifier = std::max(sender.verifier, receiver.verifier);
    both.copy_reason = receiver.copy_reason.empty() ? sender.copy_reason : receiver.copy_reason;
    both.latency = sender.latency ? sender.latency : receiver.latency;
    if (both.is_ok() && (both.bytes == 0 || sender.bytes != both.bytes || both.bytes_verified != both.bytes)) {
        both.status = Status::failed;
        both.stage = Stage::verify;
        both.detail =
            std::to_string(sender.bytes) + " bytes were sent, and " + std::to_string(both.bytes_verified) + " compared";
    }
    if (!both.is_ok()) {
        both.bytes_verified = 0;
        both.latency.reset();
    }
    return both;
}

}  // namespace peermem

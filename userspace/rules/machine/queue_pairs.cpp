#include "rules/machine/queue_pairs.hpp"

#include <fmt/core.h>

#include "findings/merge.hpp"

namespace peermem {
namespace {

// The driver and the firmware keep some queue pairs that the kernel does not count.
bool has_few_queue_pairs_left(const Port& port) {
    const auto& use = port.queue_pairs;
    return use && use->limit > 0 && use->in_use >= use->limit - use->limit / 10;
}

Finding few_queue_pairs_left(const Port& port) {
    const auto& [in_use, limit] = port.queue_pairs.value();
    return Finding(Id::queue_pairs_exhausted, port.device)
        .with_evidence(fmt::format("{} of {} queue pairs are in use", in_use, limit))
        .about(Scope::Kind::adapter, port.device);
}

}  // namespace

std::optional<Finding> queue_pairs_nearly_exhausted(const Snapshot& snapshot, const std::string& nic) {
    const auto* port = find_first(snapshot.ports.items,
                                  [&](const Port& it) { return it.device == nic && has_few_queue_pairs_left(it); });
    return port != nullptr ? std::optional(few_queue_pairs_left(*port)) : std::nullopt;
}

Findings check_queue_pairs(const Facts& facts) {
    const auto ports = filtered(ready_ports(facts.snapshot, facts.run.options), has_few_queue_pairs_left);
    return merged(mapped(ports, few_queue_pairs_left), Sameness::subject);
}

}  // namespace peermem

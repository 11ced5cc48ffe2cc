#pragma once

#include "transfer/worker/adapter.hpp"

namespace peermem {

using CompletionQueue = Handle<ibv_cq, ibv_destroy_cq>;
using QueuePair = Handle<ibv_qp, ibv_destroy_qp>;

// All that both queue pairs of a connection must agree on, as one of them sees it.
struct Connection {
    uint8_t port;
    const Card& near;
    const Card& far;
    const Route& route;
    const Preferences& preferences;
};

// These throw Failure.
CompletionQueue create_completion_queue(const Adapter& adapter, uint32_t depth);
QueuePair create_queue_pair(const Adapter& adapter, ibv_cq* completions, uint32_t sends, uint32_t receives);
void connect(ibv_qp* queue_pair, uint32_t far_number, const Connection& connection);

}  // namespace peermem

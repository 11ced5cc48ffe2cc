#pragma once

#include "transfer/worker/adapter.hpp"

namespace peermem {

// Two reliable queue pairs on one port, connected to each other. Everything here throws Failure.
class Loopback {
public:
    Loopback(const Adapter& adapter, uint8_t port);

    // Moves a whole region, and returns once the side that received it has its completion.
    void move(Operation operation, const ibv_mr& from, const ibv_mr& to);
    // A completion does not mean that the bytes have left the PCIe fabric. A READ cannot overtake them.
    void flush(const ibv_mr& written, const ibv_mr& scratch);

private:
    using QueuePair = Handle<ibv_qp, ibv_destroy_qp>;

    QueuePair create_queue_pair(const Adapter& adapter);
    void post(ibv_wr_opcode opcode, const ibv_mr& local, const ibv_mr& remote, size_t offset, size_t length);
    void await(size_t completions);

    Handle<ibv_cq, ibv_destroy_cq> completions_;
    QueuePair requester_;
    QueuePair responder_;
};

}  // namespace peermem

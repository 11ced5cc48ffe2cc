#pragma once

#include <functional>

#include "protocol/worker_link.hpp"

namespace peermem {

// The tool's view of one worker's endpoints. Each `begin_` function sends a request, and `finish` waits for the
// replies, so that two workers can run at the same time.
class WorkerEndpoints {
public:
    struct Endpoint {
        // The outcome of the last request for this endpoint.
        Outcome outcome;
        std::optional<ConnectionInfo> info;
        bool awaited = false;
        // The worker has died or was stopped.
        bool lost = false;
    };

    explicit WorkerEndpoints(WorkerLink& link) : link_(link) {}

    void begin_open(std::vector<EndpointSpec> specs);
    void begin_connect(std::vector<Connect::Entry> entries);
    void begin_measure(std::vector<Task> tasks);
    void begin_close();
    void abandon(uint32_t endpoint);

    // Waits until every endpoint has replied or is lost. Calls `on_update` whenever one makes progress.
    static void finish(std::span<WorkerEndpoints* const> sets, const Deadline& deadline,
                       const std::function<void()>& on_update);

    [[nodiscard]] const Endpoint& operator[](size_t endpoint) const { return endpoints_[endpoint]; }

private:
    void begin(const std::vector<uint32_t>& endpoints, Stage stage, const Request& request);
    [[nodiscard]] bool is_waiting() const;
    bool accept(const Reply& reply);
    bool advance(const Deadline& deadline);
    void lose(const WorkerLink::Loss& loss);

    WorkerLink& link_;
    std::vector<Endpoint> endpoints_;
    bool is_opening_ = false;
    std::string why_lost_;
    std::optional<Watchdog> stall_;
};

// A worker forwards every kernel message that names its adapter. Keeps only the one that explains the failure, if any,
// and sets `adapter_event` from it.
void classify_kernel_messages(Outcome& outcome);

}  // namespace peermem

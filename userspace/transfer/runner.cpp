#include "transfer/runner.hpp"

#include "findings/completion_status.hpp"
#include "os/child.hpp"
#include "os/error.hpp"
#include "os/ranges.hpp"
#include "protocol/addressing.hpp"

namespace peermem {
namespace {

using Endpoint = WorkerEndpoints::Endpoint;

struct Connection {
    TransferSpec spec;
    // The numbers of its two endpoints.
    uint32_t local = 0;
    uint32_t remote = 0;
    std::optional<WireSettings> wire{};
    std::vector<TransferResult> results{};
    bool abandoned = false;
};

bool alike(const Outcome& one, const Outcome& other) {
    return one.status == other.status && one.stage == other.stage && one.error_number == other.error_number;
}

Step mirrored(Step step) {
    step.direction = opposite(step.direction);
    return step;
}

// The remote endpoints are in the local worker (a loopback), in an agent's worker, or with a partner.
class Runner {
public:
    Runner(const std::vector<TransferSpec>& specs, const Workload& workload, const WorkerSide& local,
           const WorkerSide* agent, const Partner* partner)
        : workload_(workload),
          local_side_(local),
          agent_side_(agent),
          partner_(partner),
          local_(local.link),
          step_(own_view_of(workload.steps.at(0))) {
        if (agent != nullptr) {
            workers_.push_back(&agent_.emplace(agent->link));
        }
        if (partner != nullptr) {
            partner_endpoints_.resize(specs.size());
        }
        const auto remote_offset = static_cast<uint32_t>(is_loopback() ? specs.size() : 0);
        for (const auto& spec : specs) {
            const auto number = static_cast<uint32_t>(connections_.size());
            connections_.push_back({.spec = spec, .local = number, .remote = number + remote_offset});
        }
    }

    std::vector<std::vector<TransferResult>> run(const Deadline& deadline, const ProgressSink& progress) {
        if (has_time(deadline)) {
            open(deadline);
            connect(deadline);
            for (const Step& step : workload_.steps) {
                step_ = own_view_of(step);
                if (has_time(deadline)) {
                    measure(deadline, progress);
                }
            }
            close(deadline);
        }
        return mapped(connections_, &Connection::results);
    }

private:
    [[nodiscard]] bool is_loopback() const { return agent_side_ == nullptr && partner_ == nullptr; }
    [[nodiscard]] bool leads() const { return partner_ == nullptr || partner_->is_leader; }
    [[nodiscard]] Step own_view_of(const Step& step) const { return leads() ? step : mirrored(step); }

    [[nodiscard]] const Endpoint& local_end(const Connection& connection) const { return local_[connection.local]; }

    [[nodiscard]] const Endpoint& remote_end(const Connection& connection) const {
        if (partner_ != nullptr) {
            return partner_endpoints_[connection.remote];
        }
        return (agent_ ? *agent_ : local_)[connection.remote];
    }

    template <class Body>
    void for_running(Body body) {
        for (auto& connection : connections_) {
            const auto& results = connection.results;
            if (results.empty() || results.back().is_ok() ||
                (partner_ != nullptr && results.back().stage == Stage::verify)) {
                body(connection);
            }
        }
    }

    // A partner process sends the remote half of each request itself.
    template <class Entry>
    void begin(void (WorkerEndpoints::*request)(std::vector<Entry>), std::vector<Entry> local,
               std::vector<Entry> remote) {
        if (agent_) {
            (*agent_.*request)(std::move(remote));
        } else if (is_loopback()) {
            local.insert(local.end(), remote.begin(), remote.end());
        }
        (local_.*request)(std::move(local));
    }

    // The swap also keeps the partners in step: neither sends before the other listens, or closes too early.
    void swap_with_partner(bool with_infos) {
        SideState ours{.seed = fresh_seed(), .outcomes = {}, .infos = {}};
        for (const auto& connection : connections_) {
            ours.outcomes.push_back(local_end(connection).outcome);
            if (with_infos) {
                ours.infos.push_back(local_end(connection).info);
            }
        }
        const SideState theirs = partner_->swap(ours);
        if (theirs.outcomes.size() != ours.outcomes.size() || theirs.infos.size() != ours.infos.size()) {
            throw Malformed("a partner's connections differ from the schedule");
        }
        shared_seed_ = leads() ? ours.seed : theirs.seed;
        for (size_t i = 0; i < partner_endpoints_.size(); ++i) {
            partner_endpoints_[i].outcome = theirs.outcomes[i];
            if (with_infos && !(partner_endpoints_[i].info = theirs.infos[i]) && theirs.outcomes[i].is_ok()) {
                throw Malformed("a partner opened an endpoint without giving its address");
            }
        }
    }

    void finish(const Deadline& deadline, bool is_opening, const std::function<void()>& on_update = {}) {
        WorkerEndpoints::finish(workers_, deadline, on_update);
        if (partner_ != nullptr) {
            swap_with_partner(is_opening);
        }
    }

    bool has_time(const Deadline& deadline) {
        // A step that the deadline would cut off would look like a hang. Partners must take the same steps, though.
        const auto needed = workload_.is_timed() ? workload_.time + std::chrono::seconds(1) : std::chrono::seconds(0);
        const bool enough = partner_ != nullptr || (deadline.remaining() > needed && !DeferredInterrupt::pending());
        if (!enough) {
            for_running([&](Connection& connection) {
                record(connection, unfinished("the time ran out before this transfer could start"));
            });
        }
        return enough;
    }

    void record(Connection& connection, const Outcome& outcome, Where where = Where::here) {
        const auto problem_of = [](const Endpoint& end) { return end.info ? end.info->data_direct_problem : ""; };
        connection.results.push_back({outcome, connection.spec, step_, where, connection.wire});
        if (connection.wire) {
            connection.results.back().data_direct_problem = problem_of(local_end(connection));
            connection.results.back().remote_data_direct_problem = problem_of(remote_end(connection));
        }
    }

    [[nodiscard]] Where location_of_failure(const Connection& connection, const Outcome& failure) const {
        const Endpoint& local = local_end(connection);
        const Endpoint& remote = remote_end(connection);
        if (is_loopback() || failure.is_ok()) {
            return Where::here;
        }
        if (remote.lost && agent_side_ != nullptr && agent_side_->link.has_failed()) {
            return Where::agent;
        }
        if (local.lost || failure.is_unfinished()) {
            return Where::here;
        }
        if (failure.adapter_event == AdapterEvent::link_down) {
            return Where::network;
        }
        if (failure.adapter_event != AdapterEvent::none) {
            const bool is_here = local.outcome.adapter_event == failure.adapter_event;
            const bool is_there = remote.outcome.adapter_event == failure.adapter_event;
            return is_here && is_there ? Where::both : (is_here ? Where::here : Where::there);
        }
        if (failure.stage == Stage::transfer || failure.stage == Stage::verify) {
            return Where::unknown;
        }
        if (failure.stage == Stage::route) {
            return Where::network;
        }
        if (alike(local.outcome, remote.outcome)) {
            return Where::both;
        }
        return alike(local.outcome, failure) ? Where::here : Where::there;
    }

    void record_failures() {
        for_running([&](Connection& connection) {
            const Outcome& worse = root_failure(local_end(connection).outcome, remote_end(connection).outcome);
            if (!worse.is_ok()) {
                record(connection, worse, location_of_failure(connection, worse));
            }
        });
    }

    [[nodiscard]] EndpointSpec remote_spec_of(const TransferSpec& spec) const {
        if (agent_side_ != nullptr) {
            return {spec.remote_end_path(), spec.allocation, spec.remote.value(), workload_.layout,
                    agent_side_->preferences};
        }
        if (spec.stays_on_the_gpu) {
            return {spec.path, spec.allocation, spec.local, workload_.layout, local_side_.preferences};
        }
        const DeviceRef same_port{spec.local.nic, spec.local.port, std::nullopt};
        return {Path::host, Allocation::plain, same_port, workload_.layout, local_side_.preferences};
    }

    void open(const Deadline& deadline) {
        std::vector<EndpointSpec> local;
        std::vector<EndpointSpec> remote;
        for (const auto& connection : connections_) {
            const TransferSpec& spec = connection.spec;
            local.push_back({spec.path, spec.allocation, spec.local, workload_.layout, local_side_.preferences});
            remote.push_back(remote_spec_of(spec));
            local.back().preferences.is_loopback = remote.back().preferences.is_loopback = is_loopback();
        }
        begin(&WorkerEndpoints::begin_open, std::move(local), std::move(remote));
        finish(deadline, true);
        record_failures();
    }

    void connect(const Deadline& deadline) {
        std::vector<Connect::Entry> local;
        std::vector<Connect::Entry> remote;
        for_running([&](Connection& connection) {
            const ConnectionInfo& local_info = local_end(connection).info.value();
            const ConnectionInfo& remote_info = remote_end(connection).info.value();
            const Negotiation agreed =
                leads() ? negotiate(local_info, remote_info) : negotiate(remote_info, local_info);
            if (!agreed.obstacle.empty()) {
                record(connection, {Status::unavailable, Stage::route, 0, agreed.obstacle},
                       is_loopback() ? Where::here : Where::network);
                return;
            }
            const AddressVector& ours = leads() ? agreed.first : agreed.second;
            connection.wire = {.gid_index = ours.gid_index,
                               .mtu = ours.mtu,
                               .pkey = local_info.pkeys[ours.pkey_index],
                               .service_level = local_side_.preferences.service_level.value_or(0),
                               .traffic_class = local_side_.preferences.traffic_class.value_or(0),
                               .uses_ece = agree_on_ece(local_info, remote_info)};
            local.push_back({connection.local, remote_info, ours});
            remote.push_back({connection.remote, local_info, leads() ? agreed.second : agreed.first});
        });
        begin(&WorkerEndpoints::begin_connect, std::move(local), std::move(remote));
        finish(deadline, false);
        record_failures();
    }

    // A flush error is only the effect of an error at the other end, so wait for that one.
    static bool has_failed_early(const Endpoint& end) {
        return end.lost || (!end.awaited && end.outcome.stage != Stage::verify &&
                            end.outcome.completion_status != completion::flushed);
    }

    // Once one end has failed, the other need not wait for its own time limit.
    void follow(const ProgressSink& progress) {
        uint64_t bytes = 0;
        for_running([&](Connection& connection) {
            const Endpoint& local = local_end(connection);
            const Endpoint& remote = remote_end(connection);
            bytes += (step_.direction == Direction::in ? local : remote).outcome.bytes;
            if (!connection.abandoned && (has_failed_early(local) || has_failed_early(remote))) {
                connection.abandoned = true;
                local_.abandon(connection.local);
                (agent_ ? *agent_ : local_).abandon(connection.remote);
            }
        });
        if (progress) {
            progress(connections_[0].spec, step_, bytes);
        }
    }

    void measure(const Deadline& deadline, const ProgressSink& progress) {
        std::vector<Task> local;
        std::vector<Task> remote;
        for_running([&](Connection& connection) {
            const Seed seed =
                partner_ != nullptr ? Seed{Pattern::of(shared_seed_, connection.local, 0).start} : fresh_seed();
            const double gbps = connection.results.empty() ? 0 : connection.results.back().gbps();
            local.push_back(workload_.task(connection.local, step_, seed, gbps));
            remote.push_back(workload_.task(connection.remote, mirrored(step_), seed, gbps));
        });
        begin(&WorkerEndpoints::begin_measure, std::move(local), std::move(remote));
        finish(deadline, false, [&] {
            // A partner's state is known only between the steps.
            if (partner_ == nullptr) {
                follow(progress);
            }
        });
        for_running([&](Connection& connection) {
            const Outcome& here = local_end(connection).outcome;
            const Outcome& there = remote_end(connection).outcome;
            const Outcome both = step_.direction == Direction::out ? combine(here, there) : combine(there, here);
            record(connection, both, location_of_failure(connection, both));
        });
    }

    // A hang during teardown is not recorded after a failure, so that the first failure stays the reported cause.
    void close(const Deadline& deadline) {
        if (deadline.expired() || DeferredInterrupt::pending()) {
            local_side_.link.stop(deadline);
            return;
        }
        for (auto* worker : workers_) {
            worker->begin_close();
        }
        WorkerEndpoints::finish(workers_, deadline, {});
        if (partner_ == nullptr) {
            record_failures();
        }
    }

    const Workload& workload_;
    const WorkerSide& local_side_;
    const WorkerSide* agent_side_;
    const Partner* partner_;
    WorkerEndpoints local_;
    std::optional<WorkerEndpoints> agent_;
    std::vector<WorkerEndpoints*> workers_{&local_};
    std::vector<Endpoint> partner_endpoints_;
    Seed shared_seed_{};
    std::vector<Connection> connections_;
    Step step_;
};

}  // namespace

std::vector<TransferResult> run_transfers(const std::vector<TransferSpec>& specs, const Workload& workload,
                                          const WorkerSide& local, const WorkerSide* remote, const Deadline& deadline,
                                          const ProgressSink& progress) {
    std::vector<TransferResult> all;
    if (!specs.empty()) {
        for (const auto& results : Runner(specs, workload, local, remote, nullptr).run(deadline, progress)) {
            all.insert(all.end(), results.begin(), results.end());
        }
    }
    return all;
}

std::vector<std::vector<TransferResult>> run_with_partner(const std::vector<TransferSpec>& specs,
                                                          const Workload& workload, const WorkerSide& local,
                                                          const Partner& partner, const Deadline& deadline) {
    return Runner(specs, workload, local, nullptr, &partner).run(deadline, {});
}

}  // namespace peermem

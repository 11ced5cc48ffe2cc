#include "transfer/runner.hpp"

#include "os/interrupt.hpp"
#include "transfer/addressing.hpp"

namespace peermem {
namespace {

struct Connection {
    TransferSpec spec;
    uint32_t local = 0;
    uint32_t remote = 0;
    std::optional<WireSettings> wire{};
    std::vector<TransferResult> results{};
    bool abandoned = false;

    [[nodiscard]] bool is_running() const { return results.empty() || results.back().is_ok(); }
};

bool alike(const Outcome& one, const Outcome& other) {
    return one.status == other.status && one.stage == other.stage && one.error_number == other.error_number;
}

class Runner {
public:
    Runner(const std::vector<TransferSpec>& specs, const Workload& workload, const WorkerSide& local,
           const WorkerSide* remote)
        : workload_(workload),
          local_side_(local),
          remote_side_(remote),
          local_(local.link),
          step_(workload.steps.at(0)) {
        if (remote != nullptr) {
            sets_.push_back(&other_.emplace(remote->link));
        }
        for (const auto& spec : specs) {
            const auto number = static_cast<uint32_t>(connections_.size());
            connections_.push_back(
                {spec, number, remote != nullptr ? number : number + static_cast<uint32_t>(specs.size())});
        }
    }

    std::vector<TransferResult> run(const Deadline& deadline, const ProgressSink& progress) {
        if (has_time(deadline)) {
            open(deadline);
            connect(deadline);
            for (const Step& step : workload_.steps) {
                step_ = step;
                if (has_time(deadline)) {
                    measure(deadline, progress);
                }
            }
            close(deadline);
        }
        std::vector<TransferResult> results;
        for (const auto& connection : connections_) {
            results.insert(results.end(), connection.results.begin(), connection.results.end());
        }
        return results;
    }

private:
    WorkerEndpoints& remote() { return other_ ? *other_ : local_; }

    template <class Body>
    void for_running(Body body) {
        for (auto& connection : connections_) {
            if (connection.is_running()) {
                body(connection);
            }
        }
    }

    // In a loopback both halves of a request go to the one worker.
    template <class Entry>
    void begin(void (WorkerEndpoints::*request)(std::vector<Entry>), std::vector<Entry> local,
               std::vector<Entry> remote) {
        if (other_) {
            (*other_.*request)(std::move(remote));
        } else {
            local.insert(local.end(), remote.begin(), remote.end());
        }
        (local_.*request)(std::move(local));
    }

    bool has_time(const Deadline& deadline) {
        // A step that the deadline would cut off would look like a hang.
        const auto needed = workload_.is_timed() ? workload_.time + std::chrono::seconds(1) : std::chrono::seconds(0);
        const bool enough = deadline.remaining() > needed && !DeferredInterrupt::pending();
        if (!enough) {
            for_running(
                [&](Connection& connection) { record(connection, unfinished("the time ran out before its turn")); });
        }
        return enough;
    }

    void record(Connection& connection, const Outcome& outcome, Where where = Where::here) {
        connection.results.push_back({outcome, connection.spec, step_, where, connection.wire});
    }

    Where location_of_failure(const Connection& connection, const Outcome& failure) {
        const auto& local_end = local_[connection.local];
        const auto& remote_end = remote()[connection.remote];
        if (!other_ || failure.is_ok()) {
            return Where::here;
        }
        if (remote_end.lost && remote_side_->link.has_failed()) {
            return Where::agent;
        }
        if (local_end.lost || failure.is_unfinished()) {
            return Where::here;
        }
        if (failure.stage == Stage::transfer || failure.stage == Stage::verify) {
            return Where::unknown;
        }
        if (failure.stage == Stage::route) {
            return Where::network;
        }
        if (alike(local_end.outcome, remote_end.outcome)) {
            return Where::both;
        }
        return alike(local_end.outcome, failure) ? Where::here : Where::there;
    }

    void record_failures() {
        for_running([&](Connection& connection) {
            if (const Outcome& worse =
                    root_failure(local_[connection.local].outcome, remote()[connection.remote].outcome);
                !worse.is_ok()) {
                record(connection, worse, location_of_failure(connection, worse));
            }
        });
    }

    void open(const Deadline& deadline) {
        std::vector<EndpointSpec> local;
        std::vector<EndpointSpec> remote;
        for (const auto& connection : connections_) {
            const TransferSpec& spec = connection.spec;
            local.push_back({spec.path, spec.allocation, spec.local, workload_.layout, local_side_.preferences});
            remote.push_back(spec.remote ? EndpointSpec{spec.remote_end_path(), spec.allocation, *spec.remote,
                                                        workload_.layout, remote_side_->preferences}
                                         : EndpointSpec{Path::host,
                                                        Allocation::plain,
                                                        {spec.local.nic, spec.local.port, std::nullopt},
                                                        workload_.layout,
                                                        local_side_.preferences});
        }
        begin(&WorkerEndpoints::begin_open, std::move(local), std::move(remote));
        WorkerEndpoints::finish(sets_, deadline, {});
        record_failures();
    }

    void connect(const Deadline& deadline) {
        std::vector<Connect::Entry> local;
        std::vector<Connect::Entry> remote;
        for_running([&](Connection& connection) {
            const ConnectionInfo& local_info = local_[connection.local].info.value();
            const ConnectionInfo& remote_info = this->remote()[connection.remote].info.value();
            const Negotiation agreed = negotiate(local_info, remote_info);
            if (!agreed.obstacle.empty()) {
                record(connection, {Status::unavailable, Stage::route, 0, agreed.obstacle},
                       other_ ? Where::network : Where::here);
                return;
            }
            const Preferences& wanted = local_side_.preferences;
            connection.wire = {agreed.first.gid_index, agreed.first.mtu, local_info.pkeys[agreed.first.pkey_index],
                               wanted.service_level.value_or(0), wanted.traffic_class.value_or(0)};
            local.push_back({connection.local, remote_info, agreed.first});
            remote.push_back({connection.remote, local_info, agreed.second});
        });
        begin(&WorkerEndpoints::begin_connect, std::move(local), std::move(remote));
        WorkerEndpoints::finish(sets_, deadline, {});
        record_failures();
    }

    // A flush only follows from the other end's error, which is worth waiting for.
    static bool has_given_up(const WorkerEndpoints::Endpoint& end) {
        return end.lost || (!end.awaited && end.outcome.stage != Stage::verify &&
                            end.outcome.completion_status != completion::flushed);
    }

    void follow(const ProgressSink& progress) {
        uint64_t bytes = 0;
        for_running([&](Connection& connection) {
            const auto& local_end = local_[connection.local];
            const auto& remote_end = remote()[connection.remote];
            bytes += (step_.direction == Direction::in ? local_end : remote_end).outcome.bytes;
            if (!connection.abandoned && (has_given_up(local_end) || has_given_up(remote_end))) {
                connection.abandoned = true;
                local_.abandon(connection.local);
                remote().abandon(connection.remote);
            }
        });
        if (progress) {
            progress(connections_[0].spec, step_, bytes);
        }
    }

    void measure(const Deadline& deadline, const ProgressSink& progress) {
        Step mirrored = step_;
        mirrored.direction = opposite(step_.direction);
        std::vector<Task> local;
        std::vector<Task> remote;
        for_running([&](Connection& connection) {
            const Seed seed = fresh_seed();
            const double gbps = connection.results.empty() ? 0 : connection.results.back().gbps();
            local.push_back(workload_.task(connection.local, step_, seed, gbps));
            remote.push_back(workload_.task(connection.remote, mirrored, seed, gbps));
            if (!local_[connection.local].info.value().limits_messages ||
                !this->remote()[connection.remote].info.value().limits_messages) {
                local.back().max_messages = remote.back().max_messages = 0;
            }
        });
        begin(&WorkerEndpoints::begin_measure, std::move(local), std::move(remote));
        WorkerEndpoints::finish(sets_, deadline, [&] { follow(progress); });
        for_running([&](Connection& connection) {
            const Outcome& here = local_[connection.local].outcome;
            const Outcome& there = this->remote()[connection.remote].outcome;
            const Outcome both = step_.direction == Direction::out ? combine(here, there) : combine(there, here);
            record(connection, both, location_of_failure(connection, both));
        });
    }

    // Hanging in the clean-up after a failure is the lesser news, and so is not recorded.
    void close(const Deadline& deadline) {
        if (deadline.expired() || DeferredInterrupt::pending()) {
            local_side_.link.stop(deadline);
            return;
        }
        for (auto* set : sets_) {
            set->begin_close();
        }
        WorkerEndpoints::finish(sets_, deadline, {});
        record_failures();
    }

    const Workload& workload_;
    const WorkerSide& local_side_;
    const WorkerSide* remote_side_;
    WorkerEndpoints local_;
    std::optional<WorkerEndpoints> other_;
    std::vector<WorkerEndpoints*> sets_{&local_};
    std::vector<Connection> connections_;
    Step step_;
};

}  // namespace

std::vector<TransferResult> run_transfers(const std::vector<TransferSpec>& specs, const Workload& workload,
                                          const WorkerSide& local, const WorkerSide* remote, const Deadline& deadline,
                                          const ProgressSink& progress) {
    return specs.empty() ? std::vector<TransferResult>()
                         : Runner(specs, workload, local, remote).run(deadline, progress);
}

}  // namespace peermem

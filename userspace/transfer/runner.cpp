#include "transfer/runner.hpp"

#include "os/interrupt.hpp"
#include "transfer/addressing.hpp"

namespace peermem {
namespace {

struct Lane {
    Job job;
    uint32_t near = 0;
    uint32_t far = 0;
    std::optional<WireSettings> wire{};
    std::vector<TransferResult> results{};
    bool abandoned = false;

    [[nodiscard]] bool is_running() const { return results.empty() || results.back().is_ok(); }
};

bool alike(const Outcome& one, const Outcome& other) {
    return one.status == other.status && one.stage == other.stage && one.error_number == other.error_number;
}

class Lanes {
public:
    Lanes(const std::vector<Job>& jobs, const Workload& workload, const Side& near, const Side* far)
        : workload_(workload), near_side_(near), far_side_(far), near_(near.link), step_(workload.steps.at(0)) {
        if (far != nullptr) {
            sets_.push_back(&other_.emplace(far->link));
        }
        for (const auto& job : jobs) {
            const auto number = static_cast<uint32_t>(lanes_.size());
            lanes_.push_back({job, number, far != nullptr ? number : number + static_cast<uint32_t>(jobs.size())});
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
        for (const auto& lane : lanes_) {
            results.insert(results.end(), lane.results.begin(), lane.results.end());
        }
        return results;
    }

private:
    EndSet& far() { return other_ ? *other_ : near_; }

    template <class Body>
    void for_running(Body body) {
        for (auto& lane : lanes_) {
            if (lane.is_running()) {
                body(lane);
            }
        }
    }

    // In a loopback both halves of a request go to the one worker.
    template <class Entry>
    void begin(void (EndSet::*request)(std::vector<Entry>), std::vector<Entry> near, std::vector<Entry> far) {
        if (other_) {
            (*other_.*request)(std::move(far));
        } else {
            near.insert(near.end(), far.begin(), far.end());
        }
        (near_.*request)(std::move(near));
    }

    bool has_time(const Deadline& deadline) {
        // A step that the deadline would cut off would look like a hang.
        const auto needed = workload_.is_timed() ? workload_.time + std::chrono::seconds(1) : std::chrono::seconds(0);
        const bool enough = deadline.remaining() > needed && !DeferredInterrupt::pending();
        if (!enough) {
            for_running([&](Lane& lane) { record(lane, unfinished("the time ran out before its turn")); });
        }
        return enough;
    }

    void record(Lane& lane, const Outcome& outcome, Where where = Where::here) {
        lane.results.push_back({outcome, lane.job, step_, where, lane.wire});
    }

    Where place_of_failure(const Lane& lane, const Outcome& failure) {
        const auto& near_end = near_[lane.near];
        const auto& far_end = far()[lane.far];
        if (!other_ || failure.is_ok()) {
            return Where::here;
        }
        if (far_end.lost && far_side_->link.has_failed()) {
            return Where::agent;
        }
        if (near_end.lost || failure.is_unfinished()) {
            return Where::here;
        }
        if (failure.stage == Stage::transfer || failure.stage == Stage::verify) {
            return Where::unknown;
        }
        if (failure.stage == Stage::route) {
            return Where::network;
        }
        if (alike(near_end.outcome, far_end.outcome)) {
            return Where::both;
        }
        return alike(near_end.outcome, failure) ? Where::here : Where::there;
    }

    void record_failures() {
        for_running([&](Lane& lane) {
            if (const Outcome& worse = more_telling(near_[lane.near].outcome, far()[lane.far].outcome);
                !worse.is_ok()) {
                record(lane, worse, place_of_failure(lane, worse));
            }
        });
    }

    void open(const Deadline& deadline) {
        std::vector<EndSpec> near;
        std::vector<EndSpec> far;
        for (const auto& lane : lanes_) {
            const Job& job = lane.job;
            near.push_back({job.path, job.allocation, job.near, workload_.layout, near_side_.preferences});
            far.push_back(job.far ? EndSpec{job.path_at_far_end(), job.allocation, *job.far, workload_.layout,
                                            far_side_->preferences}
                                  : EndSpec{Path::host,
                                            Allocation::plain,
                                            {job.near.nic, job.near.port, std::nullopt},
                                            workload_.layout,
                                            near_side_.preferences});
        }
        begin(&EndSet::begin_open, std::move(near), std::move(far));
        EndSet::finish(sets_, deadline, {});
        record_failures();
    }

    void connect(const Deadline& deadline) {
        std::vector<Connect::Entry> near;
        std::vector<Connect::Entry> far;
        for_running([&](Lane& lane) {
            const Card& near_card = near_[lane.near].card.value();
            const Card& far_card = this->far()[lane.far].card.value();
            const Agreement agreed = agree(near_card, far_card);
            if (!agreed.obstacle.empty()) {
                record(lane, {Status::unavailable, Stage::route, 0, agreed.obstacle},
                       other_ ? Where::network : Where::here);
                return;
            }
            const Preferences& wanted = near_side_.preferences;
            lane.wire = {agreed.first.gid_index, agreed.first.mtu, near_card.pkeys[agreed.first.pkey_index],
                         wanted.service_level.value_or(0), wanted.traffic_class.value_or(0)};
            near.push_back({lane.near, far_card, agreed.first});
            far.push_back({lane.far, near_card, agreed.second});
        });
        begin(&EndSet::begin_connect, std::move(near), std::move(far));
        EndSet::finish(sets_, deadline, {});
        record_failures();
    }

    // A flush only follows from the other end's error, which is worth waiting for.
    static bool has_given_up(const EndSet::End& end) {
        return end.lost || (!end.awaited && end.outcome.stage != Stage::verify &&
                            end.outcome.completion_status != completion::flushed);
    }

    void follow(const ProgressSink& progress) {
        uint64_t bytes = 0;
        for_running([&](Lane& lane) {
            const auto& near_end = near_[lane.near];
            const auto& far_end = far()[lane.far];
            bytes += (step_.direction == Direction::in ? near_end : far_end).outcome.bytes;
            if (!lane.abandoned && (has_given_up(near_end) || has_given_up(far_end))) {
                lane.abandoned = true;
                near_.abandon(lane.near);
                far().abandon(lane.far);
            }
        });
        if (progress) {
            progress(lanes_[0].job, step_, bytes);
        }
    }

    void measure(const Deadline& deadline, const ProgressSink& progress) {
        Step mirrored = step_;
        mirrored.direction = opposite(step_.direction);
        std::vector<Task> near;
        std::vector<Task> far;
        for_running([&](Lane& lane) {
            const Seed seed = fresh_seed();
            const double gbps = lane.results.empty() ? 0 : lane.results.back().gbps();
            near.push_back(workload_.task(lane.near, step_, seed, gbps));
            far.push_back(workload_.task(lane.far, mirrored, seed, gbps));
            if (!near_[lane.near].card.value().limits_messages || !this->far()[lane.far].card.value().limits_messages) {
                near.back().most_messages = far.back().most_messages = 0;
            }
        });
        begin(&EndSet::begin_measure, std::move(near), std::move(far));
        EndSet::finish(sets_, deadline, [&] { follow(progress); });
        for_running([&](Lane& lane) {
            const Outcome& here = near_[lane.near].outcome;
            const Outcome& there = this->far()[lane.far].outcome;
            const Outcome both = step_.direction == Direction::out ? combine(here, there) : combine(there, here);
            record(lane, both, place_of_failure(lane, both));
        });
    }

    // Hanging in the clean-up after a failure is the lesser news, and so is not recorded.
    void close(const Deadline& deadline) {
        if (deadline.expired() || DeferredInterrupt::pending()) {
            near_side_.link.stop(deadline);
            return;
        }
        for (auto* set : sets_) {
            set->begin_close();
        }
        EndSet::finish(sets_, deadline, {});
        record_failures();
    }

    const Workload& workload_;
    const Side& near_side_;
    const Side* far_side_;
    EndSet near_;
    std::optional<EndSet> other_;
    std::vector<EndSet*> sets_{&near_};
    std::vector<Lane> lanes_;
    Step step_;
};

}  // namespace

std::vector<TransferResult> run_jobs(const std::vector<Job>& jobs, const Workload& workload, const Side& near,
                                     const Side* far, const Deadline& deadline, const ProgressSink& progress) {
    return jobs.empty() ? std::vector<TransferResult>() : Lanes(jobs, workload, near, far).run(deadline, progress);
}

}  // namespace peermem

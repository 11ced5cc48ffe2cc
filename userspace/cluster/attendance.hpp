#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace peermem {

// Which ranks have stopped sending heartbeats. Silence is counted in the watcher's own beats and not by a clock, so it
// does not grow while the job is suspended.
class Attendance {
public:
    // A rank is lost after this many beats of silence.
    static constexpr unsigned max_silence = 10;

    explicit Attendance(size_t ranks) : ranks_(ranks) {}

    // A rank is watched from its first heartbeat on, so one behind a firewall is never taken for lost.
    void note_heartbeat(uint32_t rank, uint32_t exchanges);
    void note_finished(uint32_t rank);
    void note_own_beat();
    // The nodes of a job do not all resume at the same moment, so each gets its full time again.
    void note_own_suspension();
    // An exchange that all ranks have completed proves that they were alive after the previous one.
    void note_completed_exchange();

    [[nodiscard]] bool is_watched(uint32_t rank) const { return ranks_.at(rank).silence.has_value(); }
    [[nodiscard]] std::vector<uint32_t> silent_for(unsigned beats) const;
    // The watched ranks that have begun fewer exchanges.
    [[nodiscard]] std::vector<uint32_t> behind(uint32_t exchanges) const;

private:
    struct Rank {
        // Absent while the rank is not watched.
        std::optional<unsigned> silence;
        uint32_t exchanges = 0;
        bool was_silent_at_last_exchange = false;
        bool has_finished = false;
    };

    std::vector<Rank> ranks_;
};

}  // namespace peermem

#include "cluster/attendance.hpp"

#include "catch.hpp"

using namespace peermem;

namespace {

using RankList = std::vector<uint32_t>;

void pass_beats(Attendance& attendance, unsigned beats, const RankList& alive) {
    for (unsigned beat = 0; beat < beats; ++beat) {
        attendance.note_own_beat();
        for (const uint32_t rank : alive) {
            attendance.note_heartbeat(rank, 1);
        }
    }
}

RankList lost_in(const Attendance& attendance) {
    return attendance.silent_for(Attendance::max_silence);
}

}  // namespace

TEST_CASE("attendance: only a rank whose heartbeats have stopped is lost") {
    // Rank 3 is behind a firewall.
    Attendance attendance(4);
    pass_beats(attendance, 100, {1, 2});
    pass_beats(attendance, Attendance::max_silence - 1, {1});
    CHECK(lost_in(attendance).empty());

    SECTION("after one more beat") {
        pass_beats(attendance, 1, {1});
        CHECK(lost_in(attendance) == RankList{2});
    }
    SECTION("not if it answers again") {
        pass_beats(attendance, 1, {1, 2});
        CHECK(lost_in(attendance).empty());
    }
    SECTION("not if it has finished, whatever arrives late") {
        attendance.note_finished(2);
        attendance.note_heartbeat(2, 1);
        pass_beats(attendance, 100, {1});
        CHECK(lost_in(attendance).empty());
    }
    SECTION("later if the job was suspended") {
        attendance.note_own_suspension();
        pass_beats(attendance, Attendance::max_silence - 1, {1});
        CHECK(lost_in(attendance).empty());
        pass_beats(attendance, 1, {1});
        CHECK(lost_in(attendance) == RankList{2});
    }
    SECTION("even if it had entered an exchange before it died") {
        attendance.note_completed_exchange();
        pass_beats(attendance, 1, {1});
        CHECK(lost_in(attendance) == RankList{2});
    }
    SECTION("not if it still takes part in exchanges") {
        attendance.note_completed_exchange();
        attendance.note_completed_exchange();
        pass_beats(attendance, 100, {1});
        CHECK(lost_in(attendance).empty());
    }
}

TEST_CASE("attendance: a slow rank is known by the exchanges that it has begun") {
    Attendance attendance(4);
    attendance.note_heartbeat(1, 7);
    attendance.note_heartbeat(1, 5);
    attendance.note_heartbeat(2, 6);
    CHECK(attendance.behind(7) == RankList{2});
}

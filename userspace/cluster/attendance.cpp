#include "cluster/attendance.hpp"

#include <algorithm>

namespace peermem {

void Attendance::note_heartbeat(uint32_t rank, uint32_t exchanges) {
    // Datagrams can arrive out of order.
    if (Rank& it = ranks_.at(rank); !it.has_finished) {
        it = {.silence = 0, .exchanges = std::max(it.exchanges, exchanges)};
    }
}

void Attendance::note_finished(uint32_t rank) {
    ranks_.at(rank) = {.silence = std::nullopt, .has_finished = true};
}

void Attendance::note_own_beat() {
    for (auto& rank : ranks_) {
        if (rank.silence) {
            ++*rank.silence;
        }
    }
}

void Attendance::note_own_suspension() {
    for (auto& rank : ranks_) {
        if (rank.silence) {
            rank.silence = 0;
        }
    }
}

void Attendance::note_completed_exchange() {
    constexpr unsigned overdue = 3;
    for (auto& rank : ranks_) {
        if (rank.was_silent_at_last_exchange) {
            // The rank works, and only its heartbeats do not arrive.
            rank.silence.reset();
        }
        rank.was_silent_at_last_exchange = rank.silence.value_or(0) >= overdue;
    }
}

std::vector<uint32_t> Attendance::silent_for(unsigned beats) const {
    std::vector<uint32_t> silent;
    for (uint32_t rank = 0; rank < ranks_.size(); ++rank) {
        if (const auto silence = ranks_[rank].silence; silence && *silence >= beats) {
            silent.push_back(rank);
        }
    }
    return silent;
}

std::vector<uint32_t> Attendance::behind(uint32_t exchanges) const {
    std::vector<uint32_t> late;
    for (uint32_t rank = 0; rank < ranks_.size(); ++rank) {
        if (is_watched(rank) && ranks_[rank].exchanges < exchanges) {
            late.push_back(rank);
        }
    }
    return late;
}

}  // namespace peermem

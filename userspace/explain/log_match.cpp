#include "explain/log_match.hpp"

namespace peermem {

bool LogMatch::has_same_source(const LogMatch& other) const {
    return origin.host == other.origin.host && (!origin.host.empty() || position.file == other.position.file);
}

bool precedes(const LogMatch& one, const LogMatch& other) {
    return one.position.file == other.position.file && one.position.offset < other.position.offset;
}

std::span<const LogMatch> MatchTable::of(size_t slot) const {
    const auto found = by_slot_.find(slot);
    return found == by_slot_.end() ? std::span<const LogMatch>() : found->second;
}

bool MatchTable::would_keep(size_t slot, const LogMatch& match) const {
    // The limits keep many hosts from crowding out other names, and many names from crowding out other numbers.
    constexpr size_t max_origins = 16;
    constexpr size_t max_with_number = 64;
    constexpr size_t max_matches = 256;
    const auto kept = of(slot);
    if (match.retention == Retention::first || match.retention == Retention::each || kept.size() == max_matches) {
        return kept.size() < (match.retention == Retention::first ? 1 : max_with_number);
    }
    size_t with_number = 0;
    size_t with_name = 0;
    for (const auto& other : kept) {
        with_number += other.number == match.number ? 1U : 0U;
        if (other.number != match.number || other.name != match.name) {
            continue;
        }
        if (match.retention == Retention::distinct || ++with_name == max_origins ||
            (other.has_same_source(match) && other.origin.rank == match.origin.rank)) {
            return false;
        }
    }
    return with_number < max_with_number;
}

void MatchTable::add(size_t slot, LogMatch match) {
    if (would_keep(slot, match)) {
        by_slot_[slot].push_back(std::move(match));
    }
}

void MatchTable::absorb(MatchTable&& later) {
    for (auto& [slot, matches] : later.by_slot_) {
        for (auto& match : matches) {
            add(slot, std::move(match));
        }
    }
}

}  // namespace peermem

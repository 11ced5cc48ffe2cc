#include "explain/prefilter.hpp"

#include <algorithm>
#include <cstring>

namespace peermem {
namespace {

constexpr size_t stride = 4;
constexpr unsigned hash_bits = 16;
constexpr size_t hash_count = size_t{1} << hash_bits;

size_t hash_at(const char* text) {
    uint32_t gram = 0;
    std::memcpy(&gram, text, sizeof(gram));
    return gram * 0x9e3779b1U >> (32 - hash_bits);
}

size_t number_of(const Signature& signature) {
    return static_cast<size_t>(&signature - signatures().data());
}

}  // namespace

struct Prefilter::Index {
    struct Candidate {
        const Signature* signature;
        // The offset of the hashed bytes within the literal.
        size_t offset;
    };

    explicit Index(std::string_view sample) : hashes(signatures().size()), active(hash_count), bucket_of(hash_count) {
        std::vector<uint32_t> frequency(hash_count);
        const auto count = [&](std::string_view text) {
            for (size_t at = 0; at + sizeof(uint32_t) <= text.size(); ++at) {
                ++frequency[hash_at(&text[at])];
            }
        };
        count(sample);
        // What many messages have in common is frequent in logs too.
        for (const auto& signature : signatures()) {
            count(signature.literal());
        }
        for (const auto& signature : signatures()) {
            if (signature.literal().size() < min_literal_bytes) {
                with_short_literals.push_back(&signature);
            } else {
                add(signature, frequency);
            }
        }
    }

    void add(const Signature& signature, const std::vector<uint32_t>& frequency) {
        const std::string& literal = signature.literal();
        for (size_t remainder = 0; remainder < stride; ++remainder) {
            size_t best = remainder;
            for (size_t offset = remainder; offset + sizeof(uint32_t) <= literal.size(); offset += stride) {
                best = frequency[hash_at(&literal[offset])] < frequency[hash_at(&literal[best])] ? offset : best;
            }
            const size_t hash = hash_at(&literal[best]);
            if (active[hash]++ == 0) {
                bucket_of[hash] = static_cast<uint16_t>(buckets.size());
                buckets.emplace_back();
            }
            buckets[bucket_of[hash]].push_back({&signature, best});
            hashes[number_of(signature)].push_back(hash);
        }
    }

    // For each signature.
    std::vector<std::vector<size_t>> hashes;
    // For each hash.
    std::vector<uint8_t> active;
    std::vector<uint16_t> bucket_of;
    std::vector<std::vector<Candidate>> buckets;
    std::vector<const Signature*> with_short_literals;
};

Prefilter::Prefilter() : paused_(signatures().size()) {
    static const auto untuned = std::make_shared<const Index>("");
    index_ = untuned;
    active_ = index_->active;
}

void Prefilter::tune(std::string_view sample) {
    index_ = std::make_shared<const Index>(sample);
    active_ = index_->active;
    for (const auto& signature : signatures()) {
        count_candidates(signature, is_paused(signature) ? -1 : 0);
    }
}

void Prefilter::count_candidates(const Signature& signature, int change) {
    for (const size_t hash : index_->hashes[number_of(signature)]) {
        active_[hash] = static_cast<uint8_t>(active_[hash] + change);
    }
}

void Prefilter::pause(const Signature& signature) {
    count_candidates(signature, is_paused(signature) ? 0 : -1);
    paused_[number_of(signature)] = true;
}

void Prefilter::resume(const Signature& signature) {
    count_candidates(signature, is_paused(signature) ? 1 : 0);
    paused_[number_of(signature)] = false;
}

bool Prefilter::is_paused(const Signature& signature) const {
    return paused_[number_of(signature)];
}

void Prefilter::find(std::string_view text, size_t from, size_t to, bool with_short_literals,
                     std::vector<Hit>& hits) const {
    constexpr size_t max_literal_bytes = 128;
    hits.clear();
    const uint8_t* active = active_.data();
    const char* bytes = text.data();
    const size_t end = std::min(to + max_literal_bytes, text.size() - std::min(text.size(), sizeof(uint32_t) - 1));
    for (size_t at = from; at < end; at += stride) {
        const size_t hash = hash_at(bytes + at);
        if (active[hash] == 0) [[likely]] {
            continue;
        }
        for (const auto& [signature, offset] : index_->buckets[index_->bucket_of[hash]]) {
            if (at >= from + offset && at - offset < to && text.substr(at - offset).starts_with(signature->literal())) {
                hits.push_back({at - offset, signature});
            }
        }
    }
    for (const auto* signature :
         with_short_literals ? std::span(index_->with_short_literals) : std::span<const Signature* const>()) {
        const auto searched = text.substr(0, to + signature->literal().size() - 1);
        for (size_t at = from; (at = searched.find(signature->literal(), at)) != std::string_view::npos; ++at) {
            hits.push_back({at, signature});
        }
    }
    std::ranges::sort(hits, {}, [](const Hit& hit) { return std::pair(hit.at, hit.signature); });
}

}  // namespace peermem

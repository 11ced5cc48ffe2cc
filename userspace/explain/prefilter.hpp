#pragma once

#include <functional>
#include <vector>

#include "explain/signature.hpp"

namespace peermem {

// Finds the signatures' literals by hashing four bytes at every fourth position. A literal of seven bytes always
// contains four that start at such a position. This is what keeps `explain` within a few times grep's time.
class Prefilter {
public:
    static constexpr size_t min_literal_bytes = 7;

    Prefilter();

    // Reports those that begin in [from, to), nearly in order.
    void find(std::string_view text, size_t from, size_t to,
              const std::function<void(const Signature&, size_t)>& found) const;

private:
    struct Candidate {
        const Signature* signature;
        std::string_view literal;
        uint32_t gram;
        size_t offset;
    };

    // Zero, or one more than the index of a bucket.
    std::vector<uint16_t> slots_;
    std::vector<std::vector<Candidate>> buckets_;
};

}  // namespace peermem

#pragma once

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "explain/signatures.hpp"

namespace peermem {

struct Match {
    size_t length = 0;
    std::array<double, 2> numbers{};
};

// The text must begin where the pattern does.
std::optional<Match> match(const Signature& signature, std::string_view text);

// Finds where any signature's first literal text stands, looking at only every fourth position:
// seven characters always hold four that start at such a one.
class Prefilter {
public:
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

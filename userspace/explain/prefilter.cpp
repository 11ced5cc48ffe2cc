#include "explain/prefilter.hpp"

#include <cstring>
#include <stdexcept>

namespace peermem {
namespace {

constexpr size_t stride = 4;
constexpr unsigned slot_bits = 15;

uint32_t gram_at(const char* text) {
    uint32_t gram = 0;
    std::memcpy(&gram, text, sizeof(gram));
    return gram;
}

size_t hash_of(uint32_t gram) {
    return gram * 0x9e3779b1U >> (32 - slot_bits);
}

}  // namespace

Prefilter::Prefilter() : slots_(size_t{1} << slot_bits) {
    for (const auto& signature : signatures()) {
        const std::string_view literal = signature.literal();
        if (literal.size() < min_literal_bytes) {
            throw std::logic_error("the pattern " + std::string(signature.pattern()) +
                                   " starts with too short a literal");
        }
        for (size_t offset = 0; offset < stride; ++offset) {
            const uint32_t gram = gram_at(&literal[offset]);
            uint16_t& slot = slots_[hash_of(gram)];
            if (slot == 0) {
                buckets_.emplace_back();
                slot = static_cast<uint16_t>(buckets_.size());
            }
            buckets_[slot - 1U].push_back({&signature, literal, gram, offset});
        }
    }
}

void Prefilter::find(std::string_view text, size_t from, size_t to,
                     const std::function<void(const Signature&, size_t)>& found) const {
    const uint16_t* slots = slots_.data();
    const size_t end = std::min(to + stride - 1, text.size() - std::min(text.size(), sizeof(uint32_t) - 1));
    for (size_t at = from; at < end; at += stride) {
        const uint32_t gram = gram_at(&text[at]);
        const uint16_t slot = slots[hash_of(gram)];
        if (slot == 0) {
            continue;
        }
        for (const auto& [signature, literal, its_gram, offset] : buckets_[slot - 1U]) {
            if (its_gram == gram && at >= from + offset && at - offset < to &&
                text.substr(at - offset).starts_with(literal)) {
                found(*signature, at - offset);
            }
        }
    }
}

}  // namespace peermem

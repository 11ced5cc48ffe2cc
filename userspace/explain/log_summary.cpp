#include "explain/log_summary.hpp"

#include "explain/redacted_quote.hpp"
#include "os/text.hpp"

namespace peermem {

bool comes_before(const Sighting& one, const Sighting& other) {
    return std::pair(one.position.file, one.position.offset) < std::pair(other.position.file, other.position.offset);
}

const Sighting* Sightings::first(Sign sign) const {
    const Sighting* earliest = nullptr;
    for (const auto& [key, sighting] : of(sign).first_by_key) {
        earliest = earliest == nullptr || comes_before(sighting, *earliest) ? &sighting : earliest;
    }
    return earliest;
}

const Sighting* Sightings::with(Sign sign, double key) const {
    const auto found = of(sign).first_by_key.find(key);
    return found == of(sign).first_by_key.end() ? nullptr : &found->second;
}

std::string Sightings::name_of(size_t file) const {
    return redacts ? std::string("file").append(std::to_string(file + 1)) : files[file].name;
}

std::string Sightings::quote(const Sighting& sighting) const {
    std::string words;
    for (const char letter : trim(sighting.text)) {
        const bool is_blank = letter == ' ' || letter == '\t' || letter == '\n';
        if (!is_blank || !words.ends_with(' ')) {
            words += is_blank ? ' ' : letter;
        }
    }
    return name_of(sighting.position.file) + ":" + std::to_string(sighting.line) + ": " +
           (redacts ? redacted_quote(words) : words);
}

}  // namespace peermem

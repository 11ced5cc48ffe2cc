#include "logs/sightings.hpp"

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

std::string Sightings::quote(const Sighting& sighting) const {
    std::string words;
    for (const char letter : trim(sighting.text)) {
        const bool is_blank = letter == ' ' || letter == '\t' || letter == '\n';
        if (!is_blank || !words.ends_with(' ')) {
            words += is_blank ? ' ' : letter;
        }
    }
    return files[sighting.position.file].name + ":" + std::to_string(sighting.line) + ": " + words;
}

}  // namespace peermem

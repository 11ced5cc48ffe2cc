#pragma once

#include "explain/log_summary.hpp"
#include "findings/finding.hpp"

namespace peermem {

// What the rules for logs share: the sightings, and the findings so far.
class LogReading {
public:
    using Quotes = std::initializer_list<const Sighting*>;

    LogReading(const Sightings& log, Findings findings) : log_(log), findings_(std::move(findings)) {}

    [[nodiscard]] const Sightings& log() const { return log_; }
    [[nodiscard]] bool has(Sign sign) const { return log_.has(sign); }
    [[nodiscard]] const Sighting* first(Sign sign) const { return log_.first(sign); }
    // Of the first numbers that the sign was seen with. Zero if it was not.
    [[nodiscard]] double largest(Sign sign) const { return has(sign) ? log_.of(sign).first_by_key.rbegin()->first : 0; }
    [[nodiscard]] bool has_found(Id id) const { return has_id(findings_, id); }
    [[nodiscard]] Findings& findings() { return findings_; }

    // Null quotes are left out. A finding that is there already only gets more evidence.
    void add(Finding finding, Quotes quotes);
    void add_harmless(const char* subject, const char* why, const Sighting* line);

private:
    const Sightings& log_;
    Findings findings_;
};

// Each adds its findings. In this order, since later ones look at what the earlier have found.
void read_plain_signs(LogReading& reading);
void read_module_signs(LogReading& reading);
void read_memory_signs(LogReading& reading);
void read_fabric_signs(LogReading& reading, bool has_lspci);
void read_rate_signs(LogReading& reading);
void read_job_signs(LogReading& reading);

}  // namespace peermem

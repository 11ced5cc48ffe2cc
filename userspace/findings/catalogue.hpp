#pragma once

#include <vector>

#include "findings/id.hpp"
#include "findings/policy.hpp"
#include "findings/remedies.hpp"

namespace peermem {

// The sections of the manual.
enum class Area { hardware, module, pcie, network, transfer, logs };
constexpr auto names_of(Area /*tag*/) {
    return std::array{"Hardware and permissions",           "The kernel module", "PCIe",
                      "The network and the job's settings", "Transfers",         "Only in logs"};
}

// All that is known of a finding before a rule has seen it. The entries are in catalogue.inc.
struct CatalogueEntry {
    Area area;
    Severity severity;
    // Whole sentences. The first can become the first line of a report, so it is short and stands alone.
    const char* summary;
    std::vector<Remedy> remedies{};
    // The findings that can cause this one, the most likely first.
    std::vector<Id> causes{};
    // It is a symptom that any other error can cause.
    bool follows_any_error = false;
    // Even as a warning it keeps a path from being proved.
    bool prevents_proof = false;
    // Markdown: when it is reported, and when its severity is not the usual one.
    const char* manual;
};

const CatalogueEntry& catalogue_entry(Id id);

}  // namespace peermem

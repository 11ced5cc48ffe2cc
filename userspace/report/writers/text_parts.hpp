#pragma once

// The parts of the text report. Markdown is made of the same parts.

#include "os/layout.hpp"
#include "report/writers/writers.hpp"

namespace peermem {

// The sections of a report, in their order.
std::string conclusion_text(const Report& report, Colour colour);
std::string details_text(const Report& report);
std::string findings_text(const Findings& findings, Colour colour);
std::string closing_text(const Report& report);

std::string check_text(const CheckRows& rows);
// The rates, how they were verified, the addressing, and the error counters.
std::string measurements_text(const CheckRows& rows);
std::string tree_text(const std::vector<TreeRow>& tree);
std::string pairs_text(const PairRows& rows);
// Every node of a small cluster, and only the faulty ones of a large one.
std::string cluster_text(const ClusterRows& rows);
std::string fleet_text(const FleetRows& rows);
std::string nccl_text(const NcclRows& rows);

// The action follows `lead`. Its command stays in one piece, so that it can be copied.
std::string remedy_text(const std::string& lead, const Remedy& remedy);
// Colours the first `length` bytes of finished text. Info has the colour of success.
std::string highlighted(std::string text, size_t length, Severity severity, Colour colour);

}  // namespace peermem

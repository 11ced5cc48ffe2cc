#pragma once

#include "report/report.hpp"

namespace peermem {

// The machine in a few lines, and a row for each pair.
std::string check_summary(const CheckDetails& details);
// The verdict, and the next step: the first remedy, or else `if_unproven` where nothing was proved.
std::string verdict_lines(const Diagnosis& diagnosis, const std::string& meaning, const std::string& if_unproven);
std::string check_closing(const Diagnosis& diagnosis, const CheckDetails& details);

}  // namespace peermem

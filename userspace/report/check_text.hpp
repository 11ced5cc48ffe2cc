#pragma once

#include "report/report.hpp"

namespace peermem {

// The machine in a few lines, and a row for each pair.
std::string check_summary(const CheckDetails& details);
std::string check_closing(const Judgement& judgement, const CheckDetails& details);

}  // namespace peermem

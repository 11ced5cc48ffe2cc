#pragma once

#include "report/report.hpp"

namespace peermem {

// The rate matrix: every node of a small cluster, and the odd ones out of a large one.
std::string cluster_summary(const ClusterRun& run);
std::string cluster_closing(const Diagnosis& diagnosis);

}  // namespace peermem

#pragma once

#include "machines.hpp"
#include "report/writers/writers.hpp"

namespace peermem {

inline Report report_of(const Snapshot& machine, const Run& run) {
    return make_report({diagnose(machine, run), CheckDetails{machine, run}});
}

inline Report report_of(const ClusterRun& run) {
    return make_report({diagnose_cluster(run, {}), run});
}

}  // namespace peermem

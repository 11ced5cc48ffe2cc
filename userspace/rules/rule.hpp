#pragma once

#include "rules/run.hpp"
#include "topology/pairing.hpp"

namespace peermem {

// All that a rule may look at.
struct Facts {
    const Snapshot& snapshot;
    const Run& run;
    // Of the selected devices.
    Pairs pairs;
};

// A pure function. Every rule is listed in table.cpp.
using Rule = Findings (*)(const Facts&);

}  // namespace peermem

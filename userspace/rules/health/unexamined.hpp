#pragma once

#include "machine/snapshot.hpp"

namespace peermem {

// Lists the data that the health rules could not read, so that a lack of findings is not mistaken for a pass.
std::vector<std::string> unexamined(const Snapshot& snapshot);

}  // namespace peermem

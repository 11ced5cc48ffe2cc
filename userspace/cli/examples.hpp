#pragma once

#include "cli/arguments.hpp"

namespace peermem {

struct Example {
    Command command;
    const char* purpose;
    const char* line;
};

// For --help and the manual page.
const std::vector<Example>& examples();

}  // namespace peermem

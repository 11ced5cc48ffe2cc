#pragma once

#include "commands/commands.hpp"
#include "report/writers/writers.hpp"

namespace peermem {

// The values of the options that several commands share. A command's own options are in its entry in commands.cpp.
struct Arguments {
    Format format = Format::text;
    // Empty for standard output.
    std::string output;
    // Zero until the option or the command's default is applied.
    std::chrono::seconds timeout{};
    bool verbose = false;
    bool no_redact = false;
    // Whether this run's output is redacted. Only parse_command_line() decides that.
    bool redacts = false;
    // Files that the report must not replace.
    std::vector<std::string> inputs;
    Source source;
    CheckOptions check;
    TransferOptions transfer;
    // These become part of `transfer`. An empty list was not given.
    std::vector<Path> paths;
    std::vector<uint32_t> sizes;
    MeasureOptions measure;
    NcclOptions nccl;
    // The options that say how HOST is reached, as they were given. A flag has no value.
    std::vector<std::pair<std::string, std::optional<std::string>>> remote_options;
};

}  // namespace peermem

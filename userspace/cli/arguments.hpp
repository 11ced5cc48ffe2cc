#pragma once

#include "check/commands.hpp"

namespace peermem {

enum class Command { check, symbols, sync, load, unload, topo, fix, snapshot, explain, transfer, cluster, agent, run };
constexpr auto names_of(Command /*tag*/) {
    return std::array{"check",    "symbols", "sync",     "load",    "unload", "topo", "fix",
                      "snapshot", "explain", "transfer", "cluster", "agent",  "run"};
}

struct Arguments {
    Command command = Command::check;
    Format format = Format::text;
    // Empty for standard output.
    std::string output;
    std::chrono::seconds timeout{};
    bool redact = true;
    Source source;
    CheckOptions check;
    SymbolsOptions symbols;
    FixOptions fix;
    TransferOptions transfer;
    bool dry_run = false;
    bool hook = false;
    // Module parameters, files to explain, or the program to run.
    std::vector<std::string> operands;
};

// False once the help or the version has been printed. Throws Error, with the format already set.
bool parse_arguments(int argc, char** argv, Arguments& arguments);

}  // namespace peermem

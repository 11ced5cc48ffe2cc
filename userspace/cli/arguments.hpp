#pragma once

#include "commands/commands.hpp"
#include "report/writers/writers.hpp"

namespace peermem {

enum class Command {
    check,
    symbols,
    sync,
    load,
    unload,
    topo,
    fix,
    snapshot,
    explain,
    transfer,
    cluster,
    nccl,
    agent,
    run,
    help
};
constexpr auto names_of(Command /*tag*/) {
    return std::array{"check",   "symbols",  "sync",    "load", "unload", "topo", "fix", "snapshot",
                      "explain", "transfer", "cluster", "nccl", "agent",  "run",  "help"};
}

enum class AgentRole { transfer, link, link_guard };

struct Arguments {
    Command command = Command::check;
    Format format = Format::text;
    // Empty for standard output.
    std::string output;
    std::chrono::seconds timeout{};
    bool redact = true;
    Source source;
    // All that --from names, where it takes several.
    std::vector<std::string> snapshots;
    CheckOptions check;
    SymbolsOptions symbols;
    FixOptions fix;
    TransferOptions transfer;
    // These become part of `transfer`. An empty list was not given.
    std::vector<Path> paths;
    std::vector<uint32_t> sizes;
    MeasureOptions measure;
    NcclOptions nccl;
    // For `cluster` and `agent`.
    bool runs_nccl = false;
    AgentRole agent_role = AgentRole::transfer;
    bool dry_run = false;
    bool hook = false;
    // Module parameters, files to explain, or the program to run.
    std::vector<std::string> operands;
    // Files that the report must not replace.
    std::vector<std::string> inputs;
};

// False once the help or the version has been printed. Throws Error, with the format already set.
bool parse_arguments(int argc, char** argv, Arguments& arguments);

}  // namespace peermem

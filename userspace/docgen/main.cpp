#include <cstdio>

#include "docgen/docgen.hpp"
#include "os/files.hpp"

// Writes the generated files below the given directory.
int main(int argc, char** argv) {
    using namespace peermem;
    if (argc != 2) {
        fputs("Usage: docgen DIRECTORY\n", stderr);
        return 2;
    }
    const fs::path root = argv[1];
    Arguments unused;
    Commands commands = all_commands(unused);
    replace_file(root / "docs/findings.md", findings_page());
    replace_file(root / "packaging/manual/2-synopsis.scd", manual_synopsis(commands));
    replace_file(root / "packaging/manual/4-options.scd", manual_options(commands));
    std::erase_if(commands, [](const Command& command) { return command.group == CommandGroup::internal; });
    replace_file(root / "packaging/completions/peermem-check.bash", bash_completion(commands));
    replace_file(root / "packaging/completions/_peermem-check", zsh_completion(commands));
}

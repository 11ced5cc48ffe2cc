#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace peermem {

struct RemoteShell {
    std::string host;
    // Words with spaces between them. The host replaces {}, or else goes before a final --, or last.
    std::string shell;
    std::string agent = "peermem-check";
};

// The agent ends by itself after `lifetime`. Throws Error for text that a remote shell could take for more than a word.
std::vector<std::string> agent_command_line(const RemoteShell& remote, std::chrono::seconds lifetime);

}  // namespace peermem

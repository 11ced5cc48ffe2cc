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
    // A portable build is sent there first: the tarball, or else this one.
    bool pushes = false;
    std::string tarball{};
    // The account on this machine that runs the remote shell, if it is not our own.
    std::string local_user{};
    // The agent may start NCCL's ranks.
    bool runs_nccl = false;
};

// The command's words must be plain ones. Throws Error if the host is not.
std::vector<std::string> remote_command_line(const RemoteShell& remote, const std::vector<std::string>& command);

// The agent ends by itself after `lifetime`. Throws Error for text that a remote shell could take for more than a word.
std::vector<std::string> agent_command_line(const RemoteShell& remote, std::chrono::seconds lifetime);

}  // namespace peermem

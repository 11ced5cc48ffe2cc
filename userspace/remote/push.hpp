#pragma once

#include "os/line_channel.hpp"
#include "remote/shell.hpp"

namespace peermem {

// peermem-check on another machine. One that was pushed there is removed when this goes, or this process does.
class RemoteTool {
public:
    // Throws Error if it cannot be pushed.
    RemoteTool(RemoteShell remote, const Deadline& deadline);

    [[nodiscard]] const std::string& host() const { return remote_.host; }
    // The agent ends by itself soon after the deadline.
    [[nodiscard]] std::vector<std::string> agent_command() const;

private:
    void push();

    RemoteShell remote_;
    Deadline deadline_;
    // The shell that has made the directory, and removes it when its input ends.
    std::optional<ChildChannel> keeper_;
};

}  // namespace peermem

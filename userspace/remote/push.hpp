#pragma once

#include <stdexcept>

#include "os/line_channel.hpp"
#include "remote/shell.hpp"

namespace peermem {

// The name of a PushedBuild's directory starts with this.
inline constexpr const char* pushed_directory_prefix = "peermem.";

// No agent can be started on the other machine. The text is evidence for a finding.
class Unreachable : public std::runtime_error {
    using std::runtime_error::runtime_error;
};

// Throws Error unless the file can be read, and is compressed with gzip.
std::string read_tarball(const std::string& file);

// peermem-check in a private directory on another machine. A shell there removes the directory when this object goes,
// or when this process dies.
class PushedBuild {
public:
    // Sends the tarball, or the running build if `tarball` is empty. Throws Unreachable if no shell starts, else Error.
    PushedBuild(const RemoteShell& remote, const std::string& tarball, const Deadline& deadline);

    [[nodiscard]] std::string program() const { return directory_ + "/peermem-check"; }
    // As uname -m prints it.
    [[nodiscard]] const std::string& processor() const { return processor_; }

private:
    std::string await_answer();
    void unpack(const std::string& tarball);
    void send_running_build();

    RemoteShell remote_;
    Deadline deadline_;
    ChildChannel keeper_;
    std::string processor_;
    std::string directory_;
};

}  // namespace peermem

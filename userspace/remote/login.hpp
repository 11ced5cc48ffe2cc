#pragma once

#include "os/line_channel.hpp"
#include "remote/shell.hpp"

namespace peermem {

// False without a terminal, and in a background job.
bool can_ask_on_terminal();
// For a Child's body. A program that then wants to ask a question fails, instead of being stopped.
void leave_terminal();

// One ssh connection, which later ones reuse so that the user answers ssh's questions only once. The connection and
// its socket's private directory go when this object does, or when this process dies.
class SharedLogin {
public:
    // Throws Error.
    SharedLogin(const RemoteShell& remote, const Deadline& deadline);

    // Lets ssh ask on the terminal. Returns why the login failed, or an empty text.
    std::string log_in();
    [[nodiscard]] const std::string& control_socket() const { return remote_.control_socket; }

private:
    RemoteShell remote_;
    Deadline deadline_;
    ChildChannel keeper_;
};

}  // namespace peermem

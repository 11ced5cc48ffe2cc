#include "remote/shell.hpp"

#include "os/error.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

// A password prompt would only wait for the deadline, as the child has no terminal.
constexpr std::string_view usual_shell = "ssh -T -o BatchMode=yes -o ConnectTimeout=20";

void require_one_word(const char* what, const std::string& text, std::string_view plain) {
    if (plain.empty() || shell_word(plain) != plain || text.starts_with('-')) {
        throw Error(ExitCode::usage, what + (" cannot be '" + text + "'"),
                    "use only letters, digits and _-+.,:/@, and no dash at the start");
    }
}

}  // namespace

std::vector<std::string> remote_command_line(const RemoteShell& remote, const std::vector<std::string>& command) {
    // ssh joins its words and hands them to a shell, and kubectl does not, so no quoting would suit both.
    require_one_word("the host", remote.host, remote.host);
    std::vector<std::string> words;
    if (!remote.local_user.empty()) {
        words = {"runuser", "-u", remote.local_user, "--"};
    }
    bool placed = false;
    for (const auto word : split(trim(remote.shell).empty() ? usual_shell : remote.shell, ' ')) {
        std::string& added = words.emplace_back(word);
        if (const size_t at = added.find("{}"); at != std::string::npos) {
            added.replace(at, 2, remote.host);
            placed = true;
        }
    }
    if (!placed) {
        words.insert(words.end() - (words.back() == "--" ? 1 : 0), remote.host);
    }
    return concatenated({words, command});
}

std::vector<std::string> agent_command_line(const RemoteShell& remote, std::chrono::seconds lifetime) {
    require_one_word("--agent", remote.agent,
                     std::string_view(remote.agent).substr(remote.agent.starts_with("~/") ? 1 : 0));
    std::vector<std::string> command{remote.agent, "agent", "--timeout", std::to_string(lifetime.count())};
    if (remote.runs_nccl) {
        command.emplace_back("--nccl");
    }
    return remote_command_line(remote, command);
}

}  // namespace peermem

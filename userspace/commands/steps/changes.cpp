#include "commands/steps/changes.hpp"

#include <fcntl.h>
#include <poll.h>
#include <strings.h>
#include <termios.h>

#include "os/child.hpp"
#include "os/layout.hpp"
#include "os/printable.hpp"

namespace peermem {
namespace {

constexpr std::chrono::seconds answer_limit{300};

std::optional<std::string> read_answer(int descriptor, const Deadline& deadline) {
    constexpr size_t max_length = 1024;
    std::string line;
    for (char character = 0; line.size() < max_length && !deadline.expired() && !DeferredInterrupt::pending();) {
        pollfd waiting{descriptor, POLLIN, 0};
        if (poll(&waiting, 1, 100) > 0) {
            const bool has_ended = read(descriptor, &character, 1) != 1;
            if (has_ended || character == '\n') {
                return has_ended && line.empty() ? std::nullopt : std::optional(line);
            }
            line += character;
        }
    }
    return std::nullopt;
}

}  // namespace

bool agreed(const std::vector<Change>& changes, const FixOptions& options, const Deadline& deadline) {
    if (options.dry_run || changes.empty()) {
        return false;
    }
    std::string text = "peermem-check will:\n";
    for (const auto& change : changes) {
        text += wrapped("  - ", change.description);
    }
    fputs((text + (options.yes ? "\n" : "Continue? [y/N] ")).c_str(), stderr);
    const std::string answer(
        trim(options.yes ? "y" : read_answer(STDIN_FILENO, deadline.at_most(answer_limit)).value_or("")));
    return strcasecmp(answer.c_str(), "y") == 0 || strcasecmp(answer.c_str(), "yes") == 0;
}

std::optional<std::string> ask_for_password(const std::string& prompt, const Deadline& deadline) {
    const Fd terminal(open("/dev/tty", O_RDWR | O_CLOEXEC));
    termios usual{};
    if (!terminal || tcgetattr(terminal.get(), &usual) != 0) {
        return std::nullopt;
    }
    const DeferredInterrupt until_the_echo_is_back;
    termios silent = usual;
    silent.c_lflag = (usual.c_lflag & ~tcflag_t{ECHO}) | ECHONL;
    tcsetattr(terminal.get(), TCSAFLUSH, &silent);
    dprintf(terminal.get(), "%s", printable(prompt).c_str());
    auto password = read_answer(terminal.get(), deadline.at_most(answer_limit));
    tcsetattr(terminal.get(), TCSANOW, &usual);
    return password;
}

std::vector<Change> as_changes(const UndoResult& result) {
    const auto done = mapped(result.done, [](const std::string& line) { return Change{line, true}; });
    const auto left = mapped(result.left, [](const std::string& line) { return Change{line, false}; });
    return concatenated({done, left});
}

CommandResult undo_result(const UndoResult& result, const std::string& if_complete) {
    if (result.left.empty()) {
        return {diagnose_operation("fix", {}), Statement{if_complete}, as_changes(result)};
    }
    return {diagnose_operation("fix", {}, {}, false),
            Statement{"The undo is incomplete. Remove what stays or fix the cause, then run the command again."},
            as_changes(result)};
}

}  // namespace peermem

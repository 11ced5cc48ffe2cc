// One machine's end of `fix HOST`. However it ends, what has not been confirmed is taken back.

#include <sys/stat.h>

#include <csignal>

#include "check/commands.hpp"
#include "check/link_end.hpp"
#include "install/link/link_change.hpp"
#include "install/link/programs.hpp"
#include "install/link/survey.hpp"
#include "os/interrupt.hpp"
#include "os/pipe.hpp"
#include "os/printable.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

std::string seconds_left(const Deadline& deadline) {
    return std::to_string(std::chrono::ceil<std::chrono::seconds>(deadline.remaining()).count() + 1);
}

// A pushed build is removed from /tmp, where anyone could then put another program for root to start.
bool is_below_a_public_directory(fs::path path) {
    while (path.has_relative_path()) {
        path = path.parent_path();
        if ((fs::status(path).permissions() & fs::perms::others_write) != fs::perms::none) {
            return true;
        }
    }
    return false;
}

class LinkAgent {
public:
    explicit LinkAgent(const Deadline& deadline)
        : deadline_(deadline), patience_(deadline), record_("/", deadline.at_most(greeting_limit / 2)) {}

    LinkReply start() {
        // What a power cut has left.
        roll_back();
        LinkReply greeting{read_value("/proc/sys/kernel/hostname")};
        for (const auto& step : record_.steps()) {
            if (step.link) {
                greeting.link_ids.push_back(step.link->id);
            }
        }
        return greeting;
    }

    // Nothing once the channel has ended, a signal has come, or a link has stayed unconfirmed for too long.
    std::optional<LinkRequest> next_request() {
        while (!patience_.expired() && !DeferredInterrupt::pending() && unread_.size() <= max_request_bytes) {
            if (const size_t end = unread_.find('\n'); end != npos) {
                auto request = decode_link_request(std::string_view(unread_).substr(0, end));
                unread_.erase(0, end + 1);
                if (request) {
                    return request;
                }
            } else if (!read_more()) {
                break;
            }
        }
        return std::nullopt;
    }

    LinkReply answer(const LinkRequest& request) {
        const auto is_to_the_peer = [&](const UndoStep& it) {
            return it.link && (it.subject == request.peer || contains(request.link_ids, it.link->id));
        };
        LinkReply reply;
        switch (request.action) {
        case LinkAction::raise_ports:
            raise_link_ports(record_, [this] { start_guard(); });
            break;
        case LinkAction::survey:
            reply.survey = survey_this_machine();
            reply.survey.arrivals = probe_cables(reply.survey.ports, request.own_token, request.peer_token);
            roll_back();
            break;
        case LinkAction::apply:
            start_guard();
            apply_link(record_, request.setting, request.peer, request.link_ids.at(0));
            patience_ = deadline_.at_most(link_trial_limit);
            break;
        case LinkAction::confirm:
            confirm_link(record_);
            has_confirmed_ = true;
            break;
        case LinkAction::withdraw:
            record_.set_confirmed_where(
                [&](const UndoStep& it) { return has_confirmed_ && &it == &record_.steps().back(); }, false);
            break;
        case LinkAction::list:
            for (const auto& step : record_.steps()) {
                if (is_to_the_peer(step)) {
                    reply.lines.push_back(describe_undoing_link(step));
                }
            }
            break;
        case LinkAction::undo:
            start_guard();
            // An undoing that is cut short is then finished like any other rolling back.
            record_.set_confirmed_where(is_to_the_peer, false);
            reply.lines = roll_back();
        }
        return reply;
    }

    std::vector<std::string> roll_back() { return roll_back_unconfirmed(record_); }

    // A service is out of reach of whatever ends the login, and systemd starts it again if it is killed itself.
    void start_guard() {
        if (!std::exchange(has_guard_, true) && path_exists("/run/systemd/system")) {
            run_network_tool({"systemd-run", "--quiet", "--collect", "--service-type=exec",
                              is_below_a_public_directory(own_executable()) ? "--property=Restart=no"
                                                                            : "--property=Restart=on-abnormal",
                              "--description=Guard of peermem-check fix HOST", own_executable(), "agent",
                              "--link-guard", "--timeout",
                              seconds_left(Deadline(deadline_.remaining() + link_trial_limit))});
        }
    }

private:
    bool read_more() {
        std::array<char, 4096> block{};
        try {
            const size_t count = read_some(STDIN_FILENO, block, patience_.at_most(std::chrono::seconds(1)));
            unread_.append(block.data(), count);
            return count > 0;
        } catch (const std::system_error& error) {
            return error.code().value() == ETIME;
        }
    }

    Deadline deadline_;
    Deadline patience_;
    UndoRecord record_;
    std::string unread_;
    bool has_guard_ = false;
    bool has_confirmed_ = false;
};

// If nobody listens any more, the next read says so.
template <class Work>
bool reply_after(Work work, bool is_farewell = false) {
    LinkReply reply;
    try {
        reply = work();
    } catch (const Error& error) {
        reply = {.problem = error.what(), .next_step = error.next_step()};
    } catch (const std::exception& error) {
        reply = {.problem = error.what(), .next_step = "fix that, then run the command again"};
    }
    reply.is_farewell = is_farewell;
    fputs(encode(reply).c_str(), stdout);
    fflush(stdout);
    return reply.problem.empty();
}

}  // namespace

ExitCode link_agent_command(const Deadline& deadline) {
    if (geteuid() != 0) {
        exec_program({"sudo", "-S", "-p", password_prompt + std::string("\n"), "--", own_executable(), "agent",
                      "--link", "--timeout", seconds_left(deadline)});
        return ExitCode::unproven;
    }
    umask(022);
    signal(SIGPIPE, SIG_IGN);
    const DeferredInterrupt until_rolled_back;
    std::optional<LinkAgent> agent;
    const bool has_started = reply_after([&] { return agent.emplace(deadline).start(); });
    const auto serve_and_roll_back = [&] {
        try {
            while (const auto request = agent.value().next_request()) {
                reply_after([&] { return agent.value().answer(*request); });
            }
        } catch (const Malformed& error) {
            fprintf(stderr, "peermem-check: a request cannot be used: %s\n", error.what());
        }
        return LinkReply{.lines = agent.value().roll_back()};
    };
    return has_started && reply_after(serve_and_roll_back, true) ? ExitCode::success : ExitCode::faulty;
}

ExitCode link_guard_command(const Deadline& deadline) {
    if (geteuid() != 0) {
        throw needs_root("agent --link-guard");
    }
    UndoRecord record("/", deadline);
    for (const auto& line : roll_back_unconfirmed(record)) {
        printf("Done: %s\n", printable(line).c_str());
    }
    return ExitCode::success;
}

}  // namespace peermem

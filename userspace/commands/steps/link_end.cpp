#include "commands/steps/link_end.hpp"

#include "commands/steps/changes.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

// Longer than any step of an agent's takes, with the waits in it.
constexpr std::chrono::seconds link_reply_limit{150};

std::string rollback_problem_in(const LinkReply& last_reply) {
    return last_reply.problem.empty() ? join(last_reply.left, "; ") : last_reply.problem;
}

size_t count_password_prompts(std::string_view text) {
    size_t count = 0;
    for (size_t at = 0; (at = text.find(password_prompt, at)) != npos; ++at) {
        ++count;
    }
    return count;
}

}  // namespace

LinkEnd::LinkEnd(std::string label, const std::vector<std::string>& command, const Deadline& deadline,
                 const char* advice)
    : label_(std::move(label)),
      deadline_(deadline),
      program_(command.at(0)),
      agent_([&] { return exec_program(command); }, max_reply_bytes, std::chrono::seconds(5)) {
    await_greeting(advice);
}

LinkEnd::~LinkEnd() {
    // Killing the agent would interrupt its rollback.
    begin_leaving();
    finish_leaving();
}

std::optional<LinkReply> LinkEnd::next_reply(const Deadline& deadline) {
    try {
        while (const auto line = agent_.read_line(deadline)) {
            if (find_envelope(*line) && open_envelope(*line).kind != "Hello") {
                return decode<LinkReply>(*line);
            }
        }
    } catch (const Malformed& error) {
        throw Error(ExitCode::unproven, "the reply from " + label_ + " cannot be used: " + error.what(),
                    "run the command again with --push");
    }
    return std::nullopt;
}

void LinkEnd::await_greeting(const char* advice) {
    size_t prompts_answered = 0;
    for (Deadline greeting_deadline = deadline_.at_most(greeting_limit);
         !agent_.has_ended() && !greeting_deadline.expired();) {
        if (auto reply = next_reply(Deadline(std::chrono::milliseconds(100)))) {
            greeting_ = *std::move(reply);
            if (!greeting_.problem.empty()) {
                throw Error(ExitCode::unproven, "on " + label_ + ", " + greeting_.problem, greeting_.next_step);
            }
            return;
        }
        if (count_password_prompts(agent_.child.output()) > prompts_answered) {
            const auto password = ask_for_password(
                (prompts_answered++ > 0 ? "Sorry, try again. " : "") + ("Password for sudo on " + label_ + ": "),
                deadline_);
            if (!password) {
                throw Error(ExitCode::unproven, "sudo on " + label_ + " needs a password, and none was given",
                            "run the command in a terminal");
            }
            greeting_deadline = deadline_.at_most(greeting_limit);
            agent_.send(*password + "\n");
        }
    }
    throw Error(ExitCode::unproven,
                "peermem-check could not be started as root on " + label_ + ": " + agent_.describe_silence(program_),
                advice);
}

void LinkEnd::send(const LinkRequest& request) {
    may_have_confirmed_ = may_have_confirmed_ || request.action == LinkAction::confirm;
    agent_.send(encode(request));
}

LinkReply LinkEnd::receive() {
    auto reply = next_reply(deadline_.at_most(link_reply_limit));
    if (!reply) {
        throw Error(ExitCode::unproven, "the channel to " + label_ + " was lost: " + agent_.describe_silence(program_),
                    "run the command again");
    }
    if (reply->is_final) {
        rollback_problem_ = rollback_problem_in(*reply);
        throw Error(ExitCode::unproven, "the agent on " + label_ + " was stopped, or gave up waiting",
                    "run the command again");
    }
    if (!reply->problem.empty()) {
        throw Error(ExitCode::faulty, "on " + label_ + ", " + reply->problem, reply->next_step);
    }
    return *std::move(reply);
}

void LinkEnd::begin_leaving() {
    agent_.end_output();
}

std::string LinkEnd::finish_leaving() {
    try {
        for (const Deadline deadline(link_reply_limit); !rollback_problem_;) {
            if (const auto reply = next_reply(deadline); !reply) {
                rollback_problem_ = may_have_confirmed_
                                        ? "it could not be reached, and may have kept the link"
                                        : "it could not be reached; it rolls back by itself within three minutes";
            } else if (reply->is_final) {
                rollback_problem_ = rollback_problem_in(*reply);
            }
        }
    } catch (const Error& error) {
        rollback_problem_ = error.what();
    }
    return rollback_problem_.value_or("");
}

}  // namespace peermem

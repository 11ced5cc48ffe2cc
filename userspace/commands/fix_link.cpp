// `fix HOST`: finds the cables, plans, asks, applies, proves, and confirms.

#include <fmt/core.h>

#include "commands/steps/changes.hpp"
#include "commands/steps/link_end.hpp"
#include "commands/steps/session.hpp"
#include "link/link_change.hpp"
#include "link/plan.hpp"
#include "os/layout.hpp"
#include "rules/table.hpp"

namespace peermem {
namespace {

constexpr std::chrono::seconds proof_limit{120};
static_assert(proof_limit < link_trial_limit);

std::string fresh_token() {
    return fmt::format("{:016x}", static_cast<uint64_t>(fresh_seed()));
}

class BothEnds {
public:
    BothEnds(const RemoteTool& remote, const Deadline& deadline)
        : ends_{LinkEnd("this machine", own_agent_command(deadline), deadline, "check that you may use sudo"),
                LinkEnd(remote.host(), concatenated({remote.agent_command(), {"--link"}}), deadline,
                        "check that you may use sudo there")} {}

    // Both work at the same time.
    std::array<LinkReply, 2> ask(std::array<LinkRequest, 2> requests) {
        send(std::move(requests));
        return {ends_[0].receive(), ends_[1].receive()};
    }
    std::array<LinkReply, 2> ask(LinkAction action) { return ask(requests_for(action)); }

    // One end's failure does not hide what the other has done.
    UndoResult undo() {
        send(requests_for(LinkAction::undo));
        UndoResult result;
        for (size_t end = 0; end < ends_.size(); ++end) {
            try {
                const LinkReply reply = ends_.at(end).receive();
                add_lines(result.done, end, reply.lines);
                add_lines(result.left, end, reply.left);
            } catch (const Error& error) {
                add_lines(result.left, end, {std::string("the link may stay: ") + error.what()});
            }
        }
        return result;
    }

    std::array<LinkSurvey, 2> survey() {
        const std::string own = fresh_token();
        const std::string other = fresh_token();
        ask(LinkAction::raise_ports);
        const auto replies =
            ask({LinkRequest{LinkAction::survey, "", {}, own, other}, {LinkAction::survey, "", {}, other, own}});
        return {replies[0].survey, replies[1].survey};
    }

    // A channel that is lost at this very moment leaves it unknown whether the remote end has confirmed.
    void confirm() {
        try {
            ask(LinkAction::confirm);
        } catch (const Error& error) {
            for (auto& end : ends_) {
                end.send({LinkAction::withdraw});
            }
            throw Error(error.code(), error.what(),
                        "run peermem-check fix HOST --undo, in case one end has kept the link");
        }
    }

    // One line for each end.
    std::vector<Change> roll_back() {
        std::vector<Change> changes;
        std::ranges::for_each(ends_, &LinkEnd::begin_leaving);
        for (auto& end : ends_) {
            const std::string problem = end.finish_leaving();
            changes.push_back({"roll back " + end.label() + (problem.empty() ? "" : ": " + problem), problem.empty()});
        }
        return changes;
    }

    [[nodiscard]] const std::string& label(size_t end) const { return ends_.at(end).label(); }
    [[nodiscard]] const LinkReply& greeting(size_t end) const { return ends_.at(end).greeting(); }

    void add_lines(std::vector<std::string>& all, size_t end, const std::vector<std::string>& lines) const {
        for (const auto& line : lines) {
            all.push_back("on " + label(end) + ", " + line);
        }
    }

    [[nodiscard]] std::vector<Change> changes_of(const std::array<std::vector<std::string>, 2>& lines) const {
        std::vector<std::string> all;
        for (size_t end = 0; end < lines.size(); ++end) {
            add_lines(all, end, lines.at(end));
        }
        return as_changes({.left = all});
    }

private:
    // Each is told which links the other has.
    [[nodiscard]] std::array<LinkRequest, 2> requests_for(LinkAction action) const {
        return {LinkRequest{.action = action, .link_ids = greeting(1).link_ids},
                {.action = action, .link_ids = greeting(0).link_ids}};
    }

    void send(std::array<LinkRequest, 2> requests) {
        for (size_t end = 0; end < ends_.size(); ++end) {
            requests.at(end).peer = greeting(1 - end).host_name;
            ends_.at(end).send(requests.at(end));
        }
    }

    static std::vector<std::string> own_agent_command(const Deadline& deadline) {
        return {own_executable(), "agent", "--link", "--timeout",
                std::to_string(deadline.outlasting_seconds().count())};
    }

    std::array<LinkEnd, 2> ends_;
};

CommandResult undo_link_on_both(BothEnds& ends, const FixOptions& options, const Deadline& deadline) {
    const auto listed = ends.ask(LinkAction::list);
    auto changes = ends.changes_of({listed[0].lines, listed[1].lines});
    if (!changes.empty() && !agreed(changes, options, deadline)) {
        return {diagnose_operation("fix", {}), Statement{"Nothing was undone."}, std::move(changes)};
    }
    UndoResult result = changes.empty() ? UndoResult() : ends.undo();
    for (size_t end = 0; end < listed.size(); ++end) {
        // An agent begins by finishing an earlier rollback. If that link is still listed, the undo has tried it again.
        const LinkReply& at_start = ends.greeting(end);
        ends.add_lines(result.done, end, at_start.lines);
        if (listed.at(end).lines.empty()) {
            ends.add_lines(result.left, end, at_start.left);
        }
        if (listed.at(end).lines.empty() && at_start.lines.empty() && !listed.at(1 - end).link_ids.empty()) {
            ends.add_lines(result.left, end, {"nothing was undone, because the undo record does not list this link"});
        }
        ends.add_lines(result.left, end, listed.at(end).left);
    }
    const char* otherwise = result.done.empty() ? "Nothing was undone." : "Nothing is left to undo.";
    return undo_result(result, changes.empty() ? otherwise : "The link has been removed on both machines.");
}

// Why the plan can only be shown, or empty.
std::string obstacle_to(const LinkPlan& plan, const std::array<LinkSurvey, 2>& surveys, const BothEnds& ends) {
    if (plan.is_behind_a_switch && plan.changes_something()) {
        return "a switch is between the machines, whose other hosts and MTU cannot be seen from here";
    }
    for (size_t end = 0; end < surveys.size(); ++end) {
        if (!surveys.at(end).has_netplan && plan.changes_something()) {
            return ends.label(end) + " has no netplan";
        }
    }
    return plan.ends[0].nics.empty() ? "every port that is cabled to the other machine must be left alone" : "";
}

Error no_cable(const std::array<LinkSurvey, 2>& surveys, const BothEnds& ends) {
    for (size_t end = 0; end < surveys.size(); ++end) {
        if (std::ranges::none_of(surveys.at(end).ports, &LinkPort::has_carrier)) {
            return {ExitCode::unproven, ends.label(end) + " has no Ethernet RDMA port with a link",
                    "plug the cable in, and reboot a GB10 with it in place"};
        }
    }
    return {ExitCode::unproven, "no cable to " + ends.label(1) + " was detected on any RDMA port",
            "check that the cable joins these two machines"};
}

CommandResult transfer_on_link(const LinkPlan& plan, TransferOptions options, const RemoteTool& remote,
                               const Deadline& deadline) {
    CheckOptions check;
    check.updates_history = false;
    check.nics = plan.ends[0].nics;
    options.remote_nics = plan.ends[1].nics;
    Session session(options, check, remote, deadline.at_most(proof_limit));
    session.transfer();
    CheckDetails details = session.finish();
    Diagnosis diagnosis = diagnose(details.snapshot, details.run);
    return {std::move(diagnosis), std::move(details)};
}

// The link is judged by host memory alone. A fault of a GPU is reported, but other addresses would not fix it.
bool proves_new_rails(const LinkPlan& plan, const Run& run) {
    return std::ranges::all_of(plan.ends[0].setting.ports, [&](const PortSetting& port) {
        return std::ranges::any_of(
            run.plan.controls, [&](const TransferSpec& it) { return it.local.nic == port.nic && run.is_proved(it); });
    });
}

std::string rollback_text(const std::vector<Change>& rollbacks) {
    std::vector<std::string> open;
    for (const auto& end : rollbacks) {
        if (!end.done) {
            open.push_back("could not " + end.description);
        }
    }
    return open.empty() ? "both machines have been rolled back" : join(open, "; ");
}

CommandResult set_up_link(BothEnds& ends, const LinkPlan& plan, std::vector<Change> changes,
                          const TransferOptions& options, const RemoteTool& remote, const Deadline& deadline) {
    const std::string id = fresh_token();
    try {
        ends.ask({LinkRequest{.action = LinkAction::apply, .link_ids = {id}, .setting = plan.ends[0].setting},
                  {.action = LinkAction::apply, .link_ids = {id}, .setting = plan.ends[1].setting}});
        CommandResult result = transfer_on_link(plan, options, remote, deadline);
        if (proves_new_rails(plan, std::get<CheckDetails>(result.details).run)) {
            ends.confirm();
            std::ranges::for_each(changes, [](Change& change) { change.done = true; });
            result.changes = std::move(changes);
            return result;
        }
        result.changes = ends.roll_back();
        Findings findings = std::move(result.diagnosis.findings);
        if (!has_error(findings)) {
            findings.push_back(Finding(Id::path_unproven, "link")
                                   .with_summary("The new link did not pass a transfer on every rail.")
                                   .given(Circumstance::path_required));
        }
        result.diagnosis = diagnose_operation("fix", std::move(findings));
        return result;
    } catch (const Error& error) {
        throw Error(error.code(), error.what() + ("; " + rollback_text(ends.roll_back())), error.next_step());
    }
}

}  // namespace

CommandResult fix_link_command(const FixOptions& options, TransferOptions transfer, const Deadline& deadline) {
    // Under sudo it is still the user who has the keys.
    if (const char* user = getenv("SUDO_USER"); geteuid() == 0 && user != nullptr && transfer.remote.shell.empty()) {
        transfer.remote.local_user = user;
    }
    const RemoteTool remote(transfer.remote, deadline);
    if (!remote.problem().empty()) {
        throw Error(ExitCode::unproven,
                    "peermem-check could not be started on " + remote.host() + ": " + remote.problem(),
                    "check that you can log in there");
    }
    BothEnds ends(remote, deadline);
    if (options.undo) {
        return undo_link_on_both(ends, options, deadline);
    }
    const auto surveys = ends.survey();
    const LinkPlan plan = plan_link(surveys);
    if (!plan.is_connected) {
        throw no_cable(surveys, ends);
    }
    for (const auto& note : ends.changes_of({plan.ends[0].notes, plan.ends[1].notes})) {
        fputs(wrapped("Note: ", note.description + ".").c_str(), stderr);
    }
    auto changes =
        ends.changes_of({describe_link_setting(plan.ends[0].setting), describe_link_setting(plan.ends[1].setting)});
    if (const std::string obstacle = obstacle_to(plan, surveys, ends); !obstacle.empty()) {
        return {diagnose_operation("fix", {}, {}, false), Statement{"Nothing was changed, because " + obstacle + "."},
                std::move(changes)};
    }
    if (!plan.changes_something() && !options.dry_run) {
        CommandResult result = transfer_on_link(plan, transfer, remote, deadline);
        result.changes.emplace();
        return result;
    }
    if (!agreed(changes, options, deadline)) {
        return {diagnose_operation("fix", {}), Statement{"Nothing was changed."}, std::move(changes)};
    }
    return set_up_link(ends, plan, std::move(changes), transfer, remote, deadline);
}

}  // namespace peermem

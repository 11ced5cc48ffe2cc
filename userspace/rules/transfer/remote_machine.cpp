#include "os/text.hpp"
#include "os/version.hpp"
#include "rules/machine/host_diff.hpp"
#include "rules/rule.hpp"

namespace peermem {

Findings check_agent(const Facts& facts) {
    const auto& remote = facts.run.remote;
    if (!remote || remote->problem.empty()) {
        return {};
    }
    Finding finding = Finding(Id::peer_unreachable, remote->host).with_evidence(remote->problem).about_all_hosts();
    if (remote->snapshot) {
        return {finding.with_summary("peermem-check on the remote machine died or stopped responding.")
                    .with_remedies({{Actor::administrator, "Check that the machine is up, and read its kernel log",
                                     "sudo dmesg"}})};
    }
    return {finding.with_summary("peermem-check could not be started on the remote machine.")
                .with_remedies({{Actor::user,
                                 "Check that ssh works without a password, and that peermem-check is on the remote "
                                 "PATH, named with --agent or sent with --push",
                                 "ssh " + shell_word(remote->host) + " peermem-check --version"}})};
}

Findings check_same_configuration(const Facts& facts) {
    const auto& remote = facts.run.remote;
    if (!remote || !remote->snapshot) {
        return {};
    }
    return check_host_differences({host_config("this machine", facts.snapshot, std::string(version)),
                                   host_config(remote->host, *remote->snapshot, remote->version)});
}

}  // namespace peermem

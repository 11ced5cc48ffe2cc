#include "os/text.hpp"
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
                .with_remedies(
                    {{Actor::user, "Check that you can log in there", "ssh " + shell_word(remote->host) + " true"}})};
}

Findings check_same_configuration(const Facts& facts) {
    const auto& remote = facts.run.remote;
    if (!remote || !remote->snapshot) {
        return {};
    }
    return check_host_differences(
        {host_config("this machine", facts.snapshot), host_config(remote->host, *remote->snapshot)});
}

}  // namespace peermem

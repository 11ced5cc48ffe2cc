#include "os/text.hpp"
#include "rules/job/nccl.hpp"
#include "rules/job/readiness.hpp"

namespace peermem {
namespace {

// NVSHMEM uses the mapping only if the list is unset.
std::string adapter_variable(const JobSettings& job) {
    return job.value("NVSHMEM_HCA_LIST").empty() ? "NVSHMEM_HCA_PE_MAPPING" : "NVSHMEM_HCA_LIST";
}

// NVSHMEM's syntax is NCCL's, except that names always match exactly, so a leading = is part of the first name.
NcclList adapter_list(const JobSettings& job) {
    std::string value = job.value(adapter_variable(job));
    return NcclList(value.insert(value.starts_with('^') ? 1 : 0, "="));
}

}  // namespace

std::vector<Port> nvshmem_ports(const Snapshot& snapshot, const std::vector<Port>& ports) {
    return ports_in(adapter_list(snapshot.job), ports);
}

bool is_on_for_nvshmem(const JobSettings& job, const std::string& variable) {
    const auto* setting = job.find(variable);
    return setting != nullptr && setting->value.find_first_of("0NnFf") != 0;
}

Findings check_nvshmem_adapters(const Facts& facts) {
    const Snapshot& snapshot = facts.snapshot;
    const auto ready = ready_ports(snapshot, {});
    const NcclList list = adapter_list(snapshot.job);
    const bool selects_none = nvshmem_ports(snapshot, ready).empty();
    const auto idle = list.excludes ? std::vector<std::string>() : entries_without_a_port(snapshot, list);
    if (ready.empty() || (!selects_none && idle.empty())) {
        return {};
    }
    const std::string variable = adapter_variable(snapshot.job);
    Finding finding =
        Finding(Id::hca_selection_wrong, variable)
            .with_summary(variable + " selects no active port. Unlike NCCL, NVSHMEM does not match prefixes.")
            .with_evidence(snapshot.job.describe(variable))
            .with_evidence("active: " + labels(ready))
            .with_remedies({{Actor::user, "Let NVSHMEM choose each GPU's nearest adapter", "unset " + variable}})
            .about(Scope::Kind::variable, variable);
    if (!selects_none) {
        finding.with_summary(variable + " names devices that are missing or down, so the job gets fewer rails.")
            .with_evidence("no active port matches " + join(idle, ", "))
            .given(snapshot.platform.is_container() ? Circumstance::intended : Circumstance::not_fatal);
    }
    return {finding};
}

}  // namespace peermem

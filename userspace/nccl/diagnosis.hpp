#pragma once

#include "nccl/job.hpp"

namespace peermem {

// `of_machines` holds the findings of the checks and of our own transfer. The verdict is a pass only if the job passed,
// used every rail and its NVLink, and used GPUDirect where the GPU supports it. `examination` is that of the
// machines, or of the cluster's rounds.
Diagnosis diagnose_nccl(const NcclJob& job, Findings of_machines, const Policy& policy, bool redacts,
                        Examination examination = {{}, Transferred::gpu_memory});
// Takes the GPUs, rails and health from the list of a passive check, and says which of them the job has not used.
Examination examine_machines(const NcclJob& job, const Examination& of_check);

// The outcome of an attempt, in a few words.
std::string outcome_text(const Attempt& attempt);
// The workaround as shell commands: one, or one for each node if the values differ.
std::vector<std::string> workaround_lines(const NcclJob& job);

// These functions return findings whose scope is all the devices of the job.
Finding job_finding(const NcclJob& job, Id id, std::string subject);
Findings check_nvlink_within_nodes(const NcclJob& job);
// Empty if the attempt with MNNVL was not made, or passed over NVLink.
Findings check_nvlink_between_nodes(const NcclJob& job, bool redacts);
// Why the first attempt did not pass.
Findings check_job_failure(const NcclJob& job, const Findings& of_machines, bool redacts);

}  // namespace peermem

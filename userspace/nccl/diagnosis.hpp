#pragma once

#include "nccl/job.hpp"

namespace peermem {

// `of_machines` is what the rules have found, in our own transfer too. Only a job that has passed, with every rail
// and with GPUDirect wherever the GPU has it, gets a pass. `at_best` is what the rounds of a cluster have proved.
Diagnosis diagnose_nccl(const NcclJob& job, Findings of_machines, const Policy& policy, bool redacts,
                        Proved at_best = Proved::gpudirect);

// What became of it, in a few words.
std::string outcome_text(const Attempt& attempt);
// The settings that cure the job, as shell commands: one, or one for each node if they differ.
std::vector<std::string> cure_lines(const NcclJob& job);

// Each of these has the scope of all devices of the job.
Finding job_finding(const NcclJob& job, Id id, std::string subject);
// Why the first attempt did not pass.
Findings check_job_failure(const NcclJob& job, const Findings& of_machines, bool redacts);
// A route that is not the best there is. These keep a job from a pass.
Findings check_job_route(const NcclJob& job);

}  // namespace peermem

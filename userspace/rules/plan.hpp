#pragma once

// What a check will try.

#include "rules/options.hpp"

namespace peermem {

struct Plan {
    // Host memory through each port that is used: the control.
    std::vector<Job> controls;
    // Each GPU through its nearest port.
    std::vector<Job> proofs;
    std::vector<Gpu> busy;
};

Plan make_plan(const Snapshot& snapshot, const CheckOptions& options);
Job control_for(const Job& proof);

// True only if all of the job's transfers ran, and every byte of each was compared.
bool is_proved(const Job& job, const std::vector<TransferResult>& results);

}  // namespace peermem

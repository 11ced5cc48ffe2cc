#pragma once

#include "rules/rule.hpp"

namespace peermem {

// Nobody claimed this machine's GPU address. With no client loaded, the module's findings say why.
bool was_unclaimed(const TransferResult& result);

// As in "0000:19:00.0/mlx5_0".
std::string subject_of(const TransferSpec& spec);
Scopes scopes_of(const TransferSpec& spec);
// As in "RDMA WRITE of 64 KiB into GPU memory via dma-buf".
std::string step_text(const TransferResult& result);

// Nothing if it passed, if the cause is not on this machine or on the way, or if its control has failed since.
std::optional<Finding> check_transfer(const Snapshot& snapshot, const Run& run, const TransferResult& result);

}  // namespace peermem

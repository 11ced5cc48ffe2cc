#pragma once

#include "rules/rule.hpp"

namespace peermem {

// True if ibv_reg_mr returned EFAULT on this machine: no peer-memory client accepted the GPU address.
bool was_unclaimed(const TransferResult& result);

// As in "0000:19:00.0/mlx5_0".
std::string subject_of(const TransferSpec& spec);
Scopes scopes_of(const TransferSpec& spec);
// As in "RDMA WRITE of 64 KiB into GPU memory via dma-buf".
std::string step_text(const TransferResult& result);

// Returns nullopt if the transfer passed, if the cause is on the remote machine, or if its control failed afterwards.
std::optional<Finding> check_transfer(const Snapshot& snapshot, const Run& run, const TransferResult& result);

}  // namespace peermem

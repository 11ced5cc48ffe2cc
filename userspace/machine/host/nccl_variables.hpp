#pragma once

#include <optional>
#include <string>

namespace peermem {

// The variable of NCCL that `name` is a misspelling of. Returns nullopt for a variable that NCCL reads, and for one
// that resembles none, since plug-ins, PyTorch and container images use the prefix NCCL_ too.
std::optional<std::string> intended_nccl_variable(std::string_view name);

}  // namespace peermem

#include "check/commands.hpp"

namespace peermem {

CommandResult explain_command(const std::vector<std::string>& names, const CheckOptions& options, bool redact,
                              const Deadline& deadline) {
    auto [diagnosis, machines] = explain(scan_logs(names, redact, deadline), options);
    return {std::move(diagnosis), Topology{.machines = std::move(machines), .options = options, .draws_tree = false}};
}

}  // namespace peermem

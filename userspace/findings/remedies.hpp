#pragma once

// Remedies that several findings share, and all those that depend on the kind of system. Only system_remedies.cpp names
// a package manager, a distribution's package or a container runtime's option.

#include <functional>
#include <string>
#include <tuple>

#include "findings/system_kind.hpp"

namespace peermem {

enum class Actor { user, container_operator, administrator };
constexpr auto names_of(Actor /*tag*/) {
    return std::array{"user", "whoever starts the container", "administrator"};
}

struct Remedy {
    using Wording = std::function<Remedy(const SystemKind&)>;

    Actor actor = Actor::user;
    // An imperative sentence, without a final period.
    std::string action;
    // Empty if no single command does it.
    std::string command{};
    // Rewords the remedy for a given system. Empty if the remedy is the same on every system.
    Wording wording{};

    [[nodiscard]] std::string text() const;
    bool operator==(const Remedy& other) const {
        return std::tie(actor, action, command) == std::tie(other.actor, other.action, other.command);
    }
};

inline constexpr const char* cluster_command_line =
    "mpirun --hostfile nodes --map-by ppr:1:node --bind-to none peermem-check cluster";

namespace remedy {

// Remedies that depend on the system. fit_to_system() selects their wording.
Remedy install_our_module();
Remedy load_a_module();
Remedy reinstall_this_tool();
Remedy install_verbs();
// An empty name stands for the running kernel.
Remedy install_kernel_headers(const std::string& kernel = "");
Remedy build_ofed(const std::string& kernel);
Remedy install_gpu_driver();
Remedy provide_gpu_libraries();
Remedy install_gpu_driver_source(const std::string& driver_version);
Remedy install_peer_memory_api();
Remedy install_signing_tools();
Remedy enrol_signing_key();
// `lead` ends in a verb such as "add".
Remedy boot_with(const std::string& parameter, const std::string& lead = "Add");
Remedy boot_with_iommu_passthrough();
Remedy pass_gpus_to_container();
Remedy pass_adapters_to_container();
// A log that does not show whether it is from a container gets one remedy for each case.
Remedy raise_memlock_limit(Container assumed = Container::none);
Remedy raise_open_files_limit(Container assumed = Container::none);
Remedy enlarge_shared_memory(Container assumed = Container::none);
Remedy provide_gdrcopy_device();
Remedy run_the_check();

Remedy allow_gpu_to_map_adapters();
Remedy identify_the_cause();
Remedy rebuild_our_module();
Remedy read_kernel_log();
Remedy clear_kernel_log();
Remedy look_for_blocked_tasks();
Remedy enable_resizable_bar();
Remedy disable_gpudirect_meanwhile();
Remedy power_cycle_adapter();
Remedy power_cycle_gpu();
Remedy restart_fabric_manager();
Remedy update_efa();
Remedy test_two_nodes();
Remedy test_the_cluster();
Remedy explain_all_ranks();

}  // namespace remedy
}  // namespace peermem

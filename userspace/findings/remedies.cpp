#include "findings/remedies.hpp"

namespace peermem {

std::string Remedy::text() const {
    return std::string(name_of(actor)) + ": " + action + (command.empty() ? "" : ": " + command);
}

namespace remedy {

using enum Actor;

Remedy allow_gpu_to_map_adapters() {
    return {administrator, "Put this line into /etc/modprobe.d/nvidia-ibgda.conf, rebuild the initramfs, and reboot",
            "options nvidia NVreg_EnableStreamMemOPs=1 NVreg_RegistryDwords=\"PeerMappingOverride=1;\""};
}

Remedy identify_the_cause() {
    return {administrator, "Run the check on that machine to identify the cause", "sudo peermem-check"};
}

Remedy rebuild_our_module() {
    return {administrator, "Build our module against the installed drivers", "sudo peermem-check sync"};
}

Remedy read_kernel_log() {
    return {administrator, "Look for the driver's error in the kernel log", "sudo dmesg"};
}

Remedy clear_kernel_log() {
    return {administrator, "If the fault was fixed without a reboot, clear the kernel log; the journal keeps a copy",
            "sudo dmesg --clear"};
}

Remedy look_for_blocked_tasks() {
    return {administrator, "Look for blocked tasks in the kernel log; only a reboot clears them", "sudo dmesg"};
}

Remedy enable_resizable_bar() {
    return {administrator, "Enable Above 4G Decoding and Resizable BAR in the firmware settings"};
}

Remedy disable_gpudirect_meanwhile() {
    return {user, "As a workaround, make NCCL copy through host memory", "export NCCL_NET_GDR_LEVEL=0"};
}

Remedy power_cycle_adapter() {
    return {administrator,
            "Power-cycle the machine. If it happens again, check the adapter's cooling and update its firmware"};
}

Remedy power_cycle_gpu() {
    return {Actor::administrator, "Power-cycle the machine, and check that Above 4G Decoding is enabled"};
}

Remedy restart_fabric_manager() {
    return {administrator,
            "Install the Fabric Manager whose version matches the driver exactly, then restart it and read its log",
            "sudo systemctl restart nvidia-fabricmanager; journalctl -u nvidia-fabricmanager"};
}

Remedy update_efa() {
    return {user, "Use a current EFA installer, with its libfabric and aws-ofi-nccl, and check that the job sees EFA",
            "fi_info -p efa"};
}

Remedy test_two_nodes() {
    return {user, "Test the link to a second machine", "peermem-check transfer HOST"};
}

Remedy test_the_cluster() {
    return {user, "Test every node and rail, with the nodes listed in a host file", cluster_command_line};
}

Remedy explain_all_ranks() {
    return {user, "Analyse the logs of all ranks together", "peermem-check explain LOG..."};
}

}  // namespace remedy
}  // namespace peermem

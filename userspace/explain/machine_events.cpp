#include "explain/events.hpp"
#include "machine/host/kernel_messages.hpp"
#include "os/ranges.hpp"

namespace peermem {
namespace {

// Matches phrases such as "unlike a", with which users name a machine that is not theirs.
constexpr const char* contrast =
    R"((?i)(?:\b(?:not|no|unlike|than|versus|vs\.?|instead of|such as|works?|worked|fine|compared (?:to|with))|n't))"
    R"((?: +(?:on|a|an|the|my|our|have|use|using|NVIDIA|fine|well))* +)";
constexpr const char* ownership =
    R"((?i)(?:^|\n|\b(?:my|our|two|three|four|both|dual|\d ?x|x?\d|on(?: +(?:an?|the|this))?|(?:have|is|using|got) +an?|)"
    R"(between|using|hardware|system|platform|machine|model|device|setup|nodes?)(?:\xc3\x97)?[-:*|]* +)(?:NVIDIA )?)";
constexpr const char* enterprise_linux = R"(\.el\d+(?:_\d+)?)";
constexpr const char* device_prefix = R"((?P<name>[[:xdigit:]]{4,8}:\w\w:\w\w\.\d):? .*)";
constexpr const char* adapter = R"(mlx5_core (?P<name>[[:xdigit:]]{4,8}:\w\w:\w\w\.\d).*)";

std::vector<EventPatterns> platform_events() {
    using enum LogEvent;
    return {
        {tool,
         {"NVIDIA-SMI", "Linux version ", "nccl-tests version", "peermem: .{0,40}registered, with", "UCX  INFO",
          "NVSHMEM INFO", "Topology discovery complete", "mlx5_core "},
         Retention::first},
        {listing,
         {"Control: I/O", R"(Capabilities: \[)", "0: 00 00 00 00 00", "Physical state: ", "hca_id:", "phys state:",
          "CPU Affinity", LogPattern(" bridge").preceded_by(R"(:\w\w\.\d [\w ]+)"),
          LogPattern(" controller").preceded_by(R"(:\w\w\.\d [\w ]+)")}},
        {gb10,
         {LogPattern(R"(NVIDIA GB10\b)").not_preceded_by(contrast), "roceP2p1s0f", "enP2p1s0f", "NVIDIA_DGX_Spark"},
         Retention::first},
        {gb10_claimed,
         {LogPattern("DGX Spark").preceded_by(ownership).not_preceded_by(contrast),
          LogPattern(R"(GB10s?\b)").preceded_by(ownership).not_preceded_by(contrast),
          LogPattern(R"(Sparks?\b)").preceded_by(R"((?i)\b(?:my|our|two|both|dual|\d ?x) )").not_preceded_by(contrast),
          R"(@spark-[[:xdigit:]]{4}\b)"},
         Retention::first},
        // On x86, the addresses of a process end below 0x800000000000.
        {arm,
         {"aarch64", R"(NVIDIA G(?:H200|B[23]00)\b)", R"(INFO comm 0x[89a-f][[:xdigit:]]{11}\b)"},
         Retention::first},
        {x86, {"x86_64-linux", R"(INFO comm 0x[57][[:xdigit:]]{11}\b)"}, Retention::first},
        {datacentre_gpu,
         {LogPattern(R"(NVIDIA (?:[AH][128]00|H20|G?B[23]00|GH200|L40S?|A[134]0)\b)").not_preceded_by(contrast)},
         Retention::first},
        {no_gpudirect_gpu,
         {LogPattern("GeForce ").not_preceded_by(contrast), R"(Orin \(nvgpu\))",
          LogPattern("NVIDIA Thor").not_preceded_by(contrast), "CUDA device integrated: 1"},
         Retention::first},
        {kernel_with_kho, {LogPattern(R"(7\.0\.0-1\d+-nvidia)").not_preceded_by(contrast)}, Retention::first},
        {rhel,
         {LogPattern(R"(\.x86_64\b)").preceded_by(enterprise_linux),
          LogPattern(R"(\.aarch64\b)").preceded_by(enterprise_linux), "/usr/src/kernels/", "Rocky Linux",
          "Red Hat Enterprise Linux", "AlmaLinux"},
         Retention::first},
        {ubuntu, {LogPattern("-generic").preceded_by(R"(\d\.\d+\.0-\d+)"), "-Ubuntu SMP"}, Retention::first},
        {pod, {"kubectl ", R"(\.svc\.cluster\.local)"}, Retention::first},
        {apptainer,
         {"apptainer (?:exec|run|shell) ", "singularity (?:exec|run|shell) ", "Apptainer> "},
         Retention::first},
        {gpu_operator, {"/run/nvidia/driver/", "nvidia-driver-daemonset"}, Retention::first},
        {network_operator, {"/run/mellanox/drivers/\\.driver-ready", "NicClusterPolicy"}, Retention::first},
        {infiniband, {R"(:1/IB \[)", "Link layer: InfiniBand"}, Retention::first},
        {roce, {":1/RoCE", "localGid ", "Link layer: Ethernet"}, Retention::first},
        {aws,
         {"NET/OFI Configuring AWS", "NET/OFI Running on ", R"(\(platform set\))", "FI_PROVIDER.{0,24}efa",
          ":efa:domain:", "/opt/amazon/efa", "FI_EFA_USE_DEVICE_RDMA"},
         Retention::first},
    };
}

std::vector<EventPatterns> module_events() {
    using enum LogEvent;
    constexpr Retention distinct = Retention::distinct;
    return {
        {load_invalid,
         {"peermem': Invalid argument", "peer_mem': Invalid argument", R"(peermem\.ko.{0,120}?: Invalid parameters)",
          R"(peer_mem\.ko.{0,120}?: Invalid parameters)"},
         distinct,
         Role::diagnosis},
        {load_unknown_symbol,
         {"peermem': Unknown symbol", "peer_mem': Unknown symbol", R"(peermem\.ko.{0,120}?: Unknown symbol)",
          R"(peer_mem\.ko.{0,120}?: Unknown symbol)"},
         distinct,
         Role::diagnosis},
        {no_peer_api,
         {"Unknown symbol ib_register_peer_memory_client", "Unknown symbol ib_unregister_peer_memory_client",
          R"(register_peer_memory_client["'].{0,120}?undefined)", R"(rdma/peer_mem\.h: No such file)"},
         distinct,
         Role::diagnosis},
        {module_missing,
         {"peermem not found", "peer_mem not found", "Failed to find module 'nvidia.{0,120}?peermem'"},
         distinct,
         Role::diagnosis},
        {module_needed,
         {"Couldn't enable GPUDirect RDMA", "neither nv_peer_mem", "nvidia-peermem module is not loaded",
          "GPUDirect RDMA is not detected"},
         distinct,
         Role::diagnosis},
        {module_listed, {R"(nvidia_peermem +\d+ \s*\d+)", R"(nv_peer_mem +\d+ \s*\d+)"}},
        {module_build,
         {R"(make\.log for )", R"(CC \[M\] )", R"(Makefile\.build:)", "/var/lib/dkms/", "/usr/src/linux-headers-",
          "/usr/src/kernels/", R"(gdrdrv\.c:)", R"(nv_peer_mem\.c:)", R"(peermem\.c:)", "include/linux/", "ofa_kernel",
          R"(nvidia/nv[\w-]*\.[ch]:)"},
         Retention::first},
        {compiler_error,
         {LogPattern(" error: ").preceded_by(R"(\.(?:[ch]|cc|cpp|cuh?|hpp)(?::\d+(?::\d+)?|\(\d+\)):(?: fatal)?)"),
          "error: unrecognized command.line option", "ERROR: modpost: ", "FATAL: modpost: ",
          LogPattern(": not found").preceded_by(R"(\b(?:gcc|cc|clang)(?:-\d+)?)"),
          "error: on this kernel the module needs GPL-only"},
         Retention::first},
    };
}

std::vector<EventPatterns> device_events() {
    using enum LogEvent;
    constexpr Retention by_origin = Retention::by_origin;
    constexpr Role diagnosis = Role::diagnosis;
    return {
        {port_down,
         {"State: Down", "State: Initializing", "PORT_DOWN", "PORT_INIT", "state DOWN physical_state"},
         by_origin},
        {port_active, {"State: Active", "PORT_ACTIVE", "state ACTIVE physical_state"}, by_origin},
        {link_down, {LogPattern(": Link down").preceded_by(adapter)}, Retention::each},
        {link_up, {LogPattern(": Link up").preceded_by(adapter)}, Retention::each},
        {slot_power, {kernel_message::slot_power}, Retention::each},
        {link_narrow, {R"(Width x *(?P<number>\d+) \(downgraded\))"}},
        {acs_redirects, {R"(ACSCtl:\s*SrcValid.{0,120}?ReqRedir\+)"}},
        {xid,
         {LogPattern(R"(NVRM: Xid \((?:PCI:)?(?P<name>[[:xdigit:]]+:\w\w:\w\w)[^)]*\): (?P<number>\d+))")
              .not_followed_by(".{0,80} Nonfatal "),
          R"(Xid (?:[Ee]rror:? )?(?P<number>\d{2,3})\b)"},
         by_origin,
         diagnosis},
        {adapter_fatal,
         {LogPattern(kernel_message::adapter_fatal).preceded_by(adapter),
          LogPattern(kernel_message::adapter_unrecovered).preceded_by(adapter)},
         by_origin,
         diagnosis},
        {adapter_recovered, {LogPattern(kernel_message::adapter_recovered).preceded_by(adapter)}, by_origin, diagnosis},
        {adapter_stalled, {LogPattern(kernel_message::adapter_stalled).preceded_by(adapter)}, by_origin, diagnosis},
        {adapter_firmware_error,
         {LogPattern(kernel_message::adapter_firmware_error).preceded_by(adapter)},
         by_origin,
         diagnosis},
        {pcie_fatal,
         {R"(\(Fatal\) error (?:received:|message received from) (?P<name>[[:xdigit:]]+:\w\w:\w\w\.\d))",
          LogPattern(R"(PCIe Bus Error: severity=Uncorrect\w+ \(Fatal\))").preceded_by(device_prefix),
          LogPattern("AER: device recovery failed").preceded_by(device_prefix),
          LogPattern("DPC: containment event").preceded_by(device_prefix)},
         by_origin,
         diagnosis},
        {pcie_nonfatal,
         {R"(\(Non-Fatal\) error (?:received:|message received from) (?P<name>[[:xdigit:]]+:\w\w:\w\w\.\d))",
          LogPattern(R"(PCIe Bus Error: severity=Uncorrect\w+ \(Non-Fatal\))").preceded_by(device_prefix)},
         by_origin,
         diagnosis},
        {pcie_corrected,
         {LogPattern("PCIe Bus Error: severity=Correct").preceded_by(device_prefix),
          R"(Correct(?:ed|able) error (?:received:|message received from) (?P<name>[[:xdigit:]]+:\w\w:\w\w\.\d))"},
         by_origin,
         diagnosis},
        {blocked_task, {R"(blocked for more than \d+ seconds)", "BUG: soft lockup"}, Retention::first},
        {driver_frame,
         {LogPattern(R"(\[nvidia(?:_uvm)?\])").preceded_by(R"(\+0x\w+/0x\w+ )"),
          LogPattern(R"(\[mlx5_(?:ib|core)\])").preceded_by(R"(\+0x\w+/0x\w+ )")},
         Retention::first},
    };
}

std::vector<EventPatterns> measurement_events() {
    using enum LogEvent;
    // A whole number with these units is usually a link's nominal rate, not a measurement.
    constexpr const char* measured =
        R"((?i)(?:\b(?:only|just|capped|stuck|limited|gets?|getting|got|averages?|avg)(?: +(?:at|to|about|around|of))*[ :=~]+)"
        R"((?P<name>\d+(?:\.\d+)?)|[^\d.](?P<detail>\d+\.\d+))(?:-[\d.]+)? ?)";
    constexpr const char* capability = R"(.{0,12}(?:available|PCIe|link\b|with \d|\(\d+X ))";
    return {
        {memlock_limit,
         {R"(max locked memory.{0,120}?-l\) +(?P<number>\d+))", R"(ulimit -l\s*(?P<number>\d+)(?:\s|$))"}},
        {memlock_unlimited, {R"(max locked memory.{0,120}?-l\) unlimited)", R"(ulimit -l\s*unlimited)"}},
        {bar1_total, {R"(BAR1 Memory Usage\s*Total\s*:\s*(?P<number>\d+))"}},
        {mtu,
         {R"(active_mtu:\s*(?P<number>\d+))", R"( Mtu   \s*:  *(?P<number>\d+)\[B\])",
          R"( Mtu :  *(?P<number>\d+)\[B\])"}},
        {address, {"scope global "}, Retention::each},
        {port_rate,
         {R"(Physical state: LinkUp\s*Rate:\s*(?P<number>[\d.]+))", R"(LinkUp\s*rate:\s*(?P<number>[\d.]+) Gb/sec)"}},
        {perftest_table, {R"(BW average\[)"}, Retention::each},
        {typed_link_rate,
         {LogPattern(R"(Gb(?:(?:it)?s?/s|ps))").preceded_by(measured).not_followed_by(capability)},
         Retention::each},
        {hang_reported,
         {LogPattern(R"( hang(?:s|ing|ed)?\b)")
              .not_preceded_by(R"((?i)\b(?:not?|may|might|can|could|avoid|potential|cause|a|or|of|to)(?: a)?)"),
          R"(stuck (?:at|here|in|on|after|forever))", " freezes", "KeyboardInterrupt", R"(\^C)"},
         Retention::first},
    };
}

}  // namespace

const std::vector<EventPatterns>& machine_events() {
    static const auto events =
        concatenated({platform_events(), module_events(), device_events(), measurement_events()});
    return events;
}

}  // namespace peermem

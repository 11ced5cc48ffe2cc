// Kernel messages about GPUs, adapters and PCIe, judged as in a live check.

#include "explain/rules/log_analysis.hpp"
#include "os/text.hpp"
#include "rules/health/logged_faults.hpp"

namespace peermem {
namespace {

std::string device_of(const LogMatch& line, const char* otherwise) {
    const auto address = PciAddress::parse(contains(line.name, ".") ? line.name : line.name + ".0");
    return address ? address->text() : otherwise;
}

// Whether `event` occurs later for the same device.
bool is_followed_by(const LogAnalysis& analysis, const LogMatch& line, LogEvent event) {
    return std::ranges::any_of(analysis.all(event), [&](const LogMatch& other) {
        return other.name == line.name && other.has_same_source(line) && precedes(line, other);
    });
}

void read_xids(LogAnalysis& analysis) {
    constexpr double max_xid = 1000;
    constexpr unsigned fell_off_the_bus = 79;
    // Xids that an application's faulty kernel causes.
    constexpr std::array application_xids{13U, 31U, 43U};
    for (const auto& line : analysis.all(LogEvent::xid)) {
        const auto code = static_cast<unsigned>(std::min(line.number, max_xid));
        const std::string gpu = device_of(line, "GPU");
        if (code == fell_off_the_bus && analysis.has_found(Id::hardware_missing)) {
            continue;
        }
        if (auto fault = xid_fault(code, gpu, line.text)) {
            analysis.add(fault->is_error() ? fault->about(Scope::Kind::machine) : *fault, {&line});
        } else if (contains(application_xids, code)) {
            analysis.add(Finding(Id::gpu_xid, gpu)
                             .with_summary("A CUDA kernel failed on this GPU. The network is not at fault, and the GPU "
                                           "is suspect only if different programs fail on it.")
                             .with_remedies({{Actor::user, "Look for the faulty access", "compute-sanitizer PROGRAM"}})
                             .about(Scope::Kind::isolated)
                             .given(Circumstance::unconfirmed),
                         {&line});
        } else {
            analysis.add(
                Finding(Id::gpu_xid, gpu)
                    .with_summary("The GPU driver reported an Xid that requires a job restart, but no GPU reset. The "
                                  "network is not at fault.")
                    .with_remedies({{Actor::administrator, "If it happens again, test the GPU", "dcgmi diag -r 3"}})
                    .about(Scope::Kind::isolated)
                    .given(Circumstance::unconfirmed),
                {&line});
        }
    }
}

void read_adapters(LogAnalysis& analysis) {
    using enum DeviceEventKind;
    for (const auto& [event, kind] : {std::pair(LogEvent::adapter_fatal, adapter_fatal),
                                      {LogEvent::adapter_stalled, adapter_stalled},
                                      {LogEvent::adapter_firmware_error, adapter_firmware_error},
                                      {LogEvent::adapter_recovered, adapter_recovered}}) {
        for (const auto& line : analysis.all(event)) {
            const bool has_recovered = is_followed_by(analysis, line, LogEvent::adapter_recovered);
            analysis.add(adapter_fault(has_recovered ? adapter_recovered : kind, device_of(line, "mlx5")), {&line});
        }
    }
    // Every port reports that its link is down when it starts.
    for (const auto& line : analysis.all(LogEvent::link_down)) {
        const bool was_up = std::ranges::any_of(analysis.all(LogEvent::link_up), [&](const LogMatch& up) {
            return up.name == line.name && up.has_same_source(line) && precedes(up, line);
        });
        if (constexpr double booted_seconds = 300; was_up || uptime_in(line.before()).value_or(0) > booted_seconds) {
            analysis.add(Finding(Id::port_down, device_of(line, "mlx5"))
                             .with_summary("A port has lost its link.")
                             .given(Circumstance::unconfirmed),
                         {&line});
        }
    }
}

// The text does not show whether a GPU or an adapter is behind the device that reports an error.
void read_pcie_errors(LogAnalysis& analysis) {
    for (const auto& line : analysis.all(LogEvent::pcie_fatal)) {
        analysis.add(Finding(Id::pcie_errors, device_of(line, "PCIe"))
                         .with_summary("A fatal PCIe error has occurred at this device."),
                     {&line});
    }
    for (const auto event : {LogEvent::pcie_nonfatal, LogEvent::pcie_corrected}) {
        for (const auto& line :
             analysis.has(LogEvent::pcie_fatal) ? std::span<const LogMatch>() : analysis.all(event)) {
            analysis.add(
                Finding(Id::pcie_errors, device_of(line, "PCIe"))
                    .with_summary(event == LogEvent::pcie_nonfatal
                                      ? "A PCIe request has failed at this device, although the link is still up."
                                      : "This device's PCIe link has had correctable errors.")
                    .about(event == LogEvent::pcie_nonfatal ? Scope::Kind::machine : Scope::Kind::isolated)
                    .given(Circumstance::not_fatal),
                {&line});
        }
    }
}

}  // namespace

void check_device_events(LogAnalysis& analysis) {
    read_xids(analysis);
    read_adapters(analysis);
    read_pcie_errors(analysis);
    if (analysis.has(LogEvent::blocked_task) && analysis.has(LogEvent::driver_frame) &&
        !analysis.has_found(Id::peermem_deadlock)) {
        analysis.add({Id::driver_hung, "kernel log"},
                     {analysis.first(LogEvent::blocked_task), analysis.first(LogEvent::driver_frame)});
    }
}

}  // namespace peermem

#include "rules/health/logged_faults.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "machine/modules/names.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

struct Xid {
    unsigned code;
    const char* meaning;
    // Software or an NVLink peer can also cause this Xid, or the GPU keeps working after it.
    bool is_uncertain = false;
};

// The Xids for which NVIDIA's catalogue recommends a reset, a reboot or a repair. For all others it recommends at most
// a restart of the application.
constexpr Xid xids[]{
    {46, "GPU stopped", true},
    {48, "double-bit ECC error"},
    {54, "no auxiliary power"},
    {62, "microcontroller halted"},
    {64, "row remapping failed"},
    {74, "NVLink error", true},
    {79, "fell off the bus"},
    {92, "many single-bit ECC errors", true},
    {95, "uncontained memory error"},
    {109, "context switch timeout", true},
    {110, "security fault"},
    {119, "GSP timeout"},
    {120, "GSP error"},
    {136, "link training failed"},
    {140, "unrecovered ECC error"},
    {143, "initialisation failed"},
    {144, "NVLink error", true},
    {145, "NVLink error", true},
    {146, "NVLink error", true},
    {147, "NVLink error", true},
    {148, "NVLink error", true},
    {149, "NVLink error", true},
    {150, "NVLink error", true},
    {151, "key rotation failed"},
    {154, "needs a reset or reboot"},
    {155, "NVLink error", true},
    {156, "resource retired", true},
    {158, "fatal timeout"},
};
constexpr unsigned fell_off_the_bus = 79;
constexpr unsigned recovery_action_changed = 154;
constexpr uint64_t recent_seconds = 86400;

// A GPU that CUDA no longer lists is checked too, unless --gpu or a container limits this process to some GPUs.
bool is_checked(const Facts& facts, const PciAddress& address) {
    const CheckOptions& options = facts.run.options;
    return (options.gpus.empty() && !facts.snapshot.platform.is_container()) ||
           std::ranges::any_of(known_gpus(facts.snapshot),
                               [&](const Gpu& gpu) { return gpu.address == address && options.selects(gpu); });
}

// As in "changed from 0x0 (None) to 0x1 (GPU Reset Required)".
bool asks_for_a_reset(std::string_view text) {
    return contains_any(text.substr(std::min(text.rfind(" to "), text.size())), {"Reset", "Reboot"});
}

std::optional<Finding> check_xid(const Facts& facts, const DeviceEvent& event, const PciAddress& gpu) {
    auto finding = is_checked(facts, gpu) ? xid_fault(event.xid, gpu.text(), event.last.text) : std::nullopt;
    if (!finding) {
        return std::nullopt;
    }
    finding->brief += " " + when(facts.snapshot, event.last);
    const auto shows_a_later_reset = [&](const DeviceEvent& it) {
        return it.device == gpu && it.xid == recovery_action_changed && it.last.seconds > event.last.seconds &&
               contains(it.last.text, " to 0x0 ");
    };
    const auto* reset = find_first(facts.snapshot.device_events.value(), shows_a_later_reset);
    if (reset == nullptr) {
        return finding;
    }
    if (seconds_since(facts.snapshot, reset->last) > recent_seconds) {
        return std::nullopt;
    }
    return finding->with_note("The driver has since reported that the GPU needs no further action.")
        .given(Circumstance::unconfirmed);
}

// The driver tries again whenever a program opens the GPU, and logs only its failures.
std::optional<Finding> check_gpu_init(const Facts& facts, const DeviceEvent& event, const PciAddress& gpu) {
    const auto& listed_by_cuda = facts.snapshot.gpus.items;
    if (!is_checked(facts, gpu) || std::ranges::count(listed_by_cuda, gpu, &Gpu::address) > 0) {
        return std::nullopt;
    }
    return Finding(Id::no_gpu, gpu.text())
        .with_summary("The driver could not initialise this GPU. The network is not at fault.")
        .with_brief("RmInitAdapter failed " + when(facts.snapshot, event.last))
        .with_remedies({remedy::power_cycle_gpu(), remedy::clear_kernel_log()})
        .about({{Scope::Kind::pci_function, gpu.text()}, {Scope::Kind::all_gpus}})
        .ruling_out_all_causes()
        .given(Circumstance::causes_failure, seconds_since(facts.snapshot, event.last) <= recent_seconds);
}

std::optional<Finding> check_adapter(const Facts& facts, const DeviceEvent& event, const PciAddress& address) {
    const auto& devices = facts.snapshot.devices.rdma;
    const auto device = std::ranges::find(devices, address, &RdmaDevice::pci);
    const bool is_in_use =
        std::ranges::any_of(facts.rails.selected(), [&](const RailPort& rail) { return rail.device->pci == address; });
    // After a fatal error the driver removes the RDMA device. An adapter that has left the bus has no known place.
    const auto is_this_adapter = [&](const AbsentRail& rail) {
        return rail.is_selected && rail.function && rail.function->slot() == address.slot();
    };
    const bool has_left_the_bus = facts.snapshot.devices.pci.find(address) == nullptr && device == devices.end() &&
                                  !facts.snapshot.platform.is_container() && facts.run.options.nics.empty();
    const bool may_be_a_lost_rail = has_left_the_bus || std::ranges::any_of(facts.rails.absent, is_this_adapter);
    if (!is_in_use && !may_be_a_lost_rail) {
        return std::nullopt;
    }
    const bool is_old = seconds_since(facts.snapshot, event.last) > recent_seconds;
    // Transfers can still pass after such an event, so its scope excludes them.
    Finding finding = adapter_fault(event.kind, is_in_use ? device->name : address.text())
                          .about(Scope::Kind::pci_function, address.text());
    finding.brief += " " + when(facts.snapshot, event.last);
    // The driver logs nothing when stalled firmware resumes, so an old stall may be over.
    return finding.given(Circumstance::unconfirmed, is_old && event.kind == DeviceEventKind::adapter_stalled);
}

std::optional<Finding> check_event(const Facts& facts, const DeviceEvent& event) {
    if (event.kind == DeviceEventKind::invalid_context) {
        return Finding(Id::peermem_invalid_context, client_module);
    }
    if (!event.device || event.kind == DeviceEventKind::pcie_fatal) {
        return std::nullopt;
    }
    if (event.kind == DeviceEventKind::gpu_init_failed) {
        return check_gpu_init(facts, event, *event.device);
    }
    return event.kind == DeviceEventKind::xid ? check_xid(facts, event, *event.device)
                                              : check_adapter(facts, event, *event.device);
}

}  // namespace

std::string duration_text(uint64_t seconds) {
    constexpr std::pair<uint64_t, const char*> units[]{{86400, "day"}, {3600, "hour"}, {60, "minute"}};
    for (const auto& [length, name] : units) {
        if (seconds >= 2 * length) {
            return count_text(seconds / length, name);
        }
    }
    return count_text(seconds, "second");
}

std::optional<uint64_t> seconds_since(const Snapshot& snapshot, const KernelRecord& record) {
    // The kernel log's clock can be slightly ahead of the uptime.
    const auto uptime = snapshot.uptime_seconds();
    return uptime ? std::optional(*uptime - std::min(*uptime, record.seconds)) : std::nullopt;
}

std::string when(const Snapshot& snapshot, const KernelRecord& record) {
    const auto age = seconds_since(snapshot, record);
    return age ? duration_text(*age) + " ago" : fmt::format("{} s after boot", record.seconds);
}

std::string quote(const Snapshot& snapshot, const DeviceEvent& event) {
    return (event.count > 1 ? fmt::format("{} times, last ", event.count) : "") + when(snapshot, event.last) + ": " +
           event.last.text;
}

std::optional<Finding> xid_fault(unsigned code, const std::string& gpu, std::string_view message) {
    const auto* xid = std::ranges::find(xids, code, &Xid::code);
    if (xid == std::end(xids) || (code == recovery_action_changed && !asks_for_a_reset(message))) {
        return std::nullopt;
    }
    Finding finding = Finding(Id::gpu_xid, gpu)
                          .with_brief(fmt::format("Xid {} ({})", code, xid->meaning))
                          .about(Scope::Kind::pci_function, gpu);
    if (code == fell_off_the_bus) {
        finding.scopes.push_back({Scope::Kind::all_gpus});
    }
    if (xid->is_uncertain) {
        finding.with_summary("The GPU driver has reported a possible hardware fault. The network is not at fault.")
            .about(Scope::Kind::isolated)
            .given(Circumstance::unconfirmed);
    }
    return finding;
}

Finding adapter_fault(DeviceEventKind kind, const std::string& adapter) {
    const auto fault = [&](const char* summary, const char* brief, bool has_passed) -> Finding {
        return Finding(Id::adapter_failed, adapter)
            .with_summary(summary)
            .with_brief(brief)
            .with_remedies({remedy::power_cycle_adapter(), remedy::clear_kernel_log()})
            .ruling_out_all_causes()
            .given(Circumstance::unconfirmed, has_passed);
    };
    switch (kind) {
    case DeviceEventKind::adapter_fatal:
        return fault("The adapter has had a fatal error, and has not recovered.", "fatal error", false);
    case DeviceEventKind::adapter_recovered:
        return fault("The adapter has had a fatal error, and its driver has reset it.", "reset after an error", true);
    case DeviceEventKind::adapter_stalled:
        return fault("The adapter's firmware has stopped responding to its driver.", "health compromised", false);
    default:
        return fault("The adapter's firmware has reported an error.", "firmware error", true);
    }
}

Findings check_logged_faults(const Facts& facts) {
    auto events = facts.snapshot.device_events.value_or(std::vector<DeviceEvent>());
    // A device's first fault is the likeliest cause of its others.
    std::ranges::stable_sort(events, {}, [](const DeviceEvent& event) { return event.last.seconds; });
    Findings findings;
    for (const auto& event : events) {
        if (auto finding = check_event(facts, event)) {
            findings.push_back(finding->with_evidence(quote(facts.snapshot, event)));
        }
    }
    return findings;
}

}  // namespace peermem

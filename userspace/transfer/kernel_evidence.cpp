#include <fmt/core.h>

#include <utility>

#include "machine/host/device_events.hpp"
#include "machine/host/kernel_messages.hpp"
#include "os/regex.hpp"
#include "transfer/worker_endpoints.hpp"

namespace peermem {
namespace {

AdapterEvent event_in(const std::string& message) {
    static const Regex iommu_fault(fmt::format("{}|{}|{}", kernel_message::intel_iommu_fault,
                                               kernel_message::amd_iommu_fault, kernel_message::arm_iommu_fault));
    for (const auto& event : device_events({{0, message}})) {
        if (event.kind == DeviceEventKind::adapter_fatal || event.kind == DeviceEventKind::adapter_recovered ||
            event.kind == DeviceEventKind::adapter_stalled) {
            return AdapterEvent::fatal;
        }
    }
    return iommu_fault.is_found_in(message) ? AdapterEvent::iommu_fault : AdapterEvent::none;
}

}  // namespace

void weigh_kernel_messages(Outcome& outcome) {
    const auto messages = std::exchange(outcome.kernel_messages, {});
    for (const auto& message : messages) {
        const AdapterEvent event = event_in(message);
        // Nothing excuses wrong bytes, but a fault of the IOMMU can be their cause.
        const bool applies = event == AdapterEvent::iommu_fault || outcome.stage != Stage::verify;
        const bool is_news =
            event > outcome.adapter_event || (event == outcome.adapter_event && outcome.kernel_messages.empty());
        if (event != AdapterEvent::none && applies && is_news) {
            outcome.adapter_event = event;
            outcome.kernel_messages = {message};
        }
    }
}

}  // namespace peermem

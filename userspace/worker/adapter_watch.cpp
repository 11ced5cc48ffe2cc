#include "worker/adapter_watch.hpp"

#include <algorithm>

namespace peermem {

void AdapterWatch::restart() {
    log_.skip_to_end();
    records_.clear();
    adapters_.start_transfers();
}

bool AdapterWatch::has_died(const DeviceRef& device) {
    return adapters_.event_of(device) == AdapterEvent::fatal;
}

void AdapterWatch::explain(Outcome& outcome, const DeviceRef& device) {
    if (outcome.is_ok() || outcome.is_unfinished()) {
        return;
    }
    // Wrong bytes are always reported as a failure.
    if (outcome.stage != Stage::verify) {
        outcome.adapter_event = adapters_.event_of(device);
    }
    std::ranges::move(log_.read_records(), std::back_inserter(records_));
    outcome.kernel_messages = messages_about(adapters_.pci_functions_of(device), records_);
}

}  // namespace peermem

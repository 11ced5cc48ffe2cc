#include "transfer/worker/cuda.hpp"

namespace peermem::cuda {

const Driver& driver() {
    static const Driver instance;
    return instance;
}

std::string error_name(Result result) {
    const char* name = nullptr;
    driver().get_error_name.unchecked(result, &name);
    return name != nullptr ? name : "CUDA error " + std::to_string(static_cast<int>(result));
}

CurrentGpu::CurrentGpu(const PciAddress& address) {
    Context* context = nullptr;
    driver_.init(0);
    driver_.device_by_bus_id(&device_, address.text().c_str());
    driver_.retain_context(&context, device_);
    // Should this fail, so does the first allocation, and the destructor still runs.
    driver_.set_context.unchecked(context);
}

CurrentGpu::~CurrentGpu() {
    driver_.set_context.unchecked(nullptr);
    driver_.release_context.unchecked(device_);
}

}  // namespace peermem::cuda

#include "worker/cuda/cuda.hpp"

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

Owner::Owner(const PciAddress& gpu) {
    driver().init(0);
    driver().device_by_bus_id(&device_, gpu.text().c_str());
    driver().retain_context(&context_, device_);
}

Owner::~Owner() {
    driver().set_context.unchecked(context_);
    for (; !clean_ups_.empty(); clean_ups_.pop_back()) {
        clean_ups_.back()();
    }
    driver().set_context.unchecked(nullptr);
    driver().release_context.unchecked(device_);
}

DevicePointer Owner::allocate(size_t size) {
    enter();
    DevicePointer pointer{};
    driver().allocate(&pointer, size);
    clean_ups_.emplace_back([=] { driver().free.unchecked(pointer); });
    return pointer;
}

DevicePointer Owner::allocate_vmm(size_t size) {
    enter();
    AllocationProperties properties;
    Access access;
    properties.location.device = access.location.device = device_;
    size_t unit = 0;
    driver().granularity(&unit, &properties, Granularity::minimum);
    size = (size + unit - 1) / unit * unit;

    PhysicalMemory physical{};
    driver().create(&physical, size, &properties, 0);
    clean_ups_.emplace_back([=] { driver().release.unchecked(physical); });
    DevicePointer pointer{};
    driver().reserve(&pointer, size, unit, DevicePointer{}, 0);
    clean_ups_.emplace_back([=] { driver().unreserve.unchecked(pointer, size); });
    driver().map(pointer, size, 0, physical, 0);
    clean_ups_.emplace_back([=] { driver().unmap.unchecked(pointer, size); });
    driver().set_access(pointer, size, &access, 1);
    return pointer;
}

MappedHost Owner::allocate_host(size_t size) {
    enter();
    MappedHost memory;
    driver().allocate_host(&memory.on_host, size, HostFlags::device_map);
    clean_ups_.emplace_back([=] { driver().free_host.unchecked(memory.on_host); });
    driver().host_device_pointer(&memory.on_gpu, memory.on_host, 0);
    return memory;
}

Stream* Owner::create_stream() {
    enter();
    Stream* stream = nullptr;
    driver().create_stream(&stream, StreamFlags::non_blocking);
    clean_ups_.emplace_back([=] { driver().destroy_stream.unchecked(stream); });
    return stream;
}

Module* Owner::load_module(const char* ptx) {
    enter();
    Module* module = nullptr;
    driver().load_module(&module, ptx);
    clean_ups_.emplace_back([=] { driver().unload_module.unchecked(module); });
    return module;
}

}  // namespace peermem::cuda

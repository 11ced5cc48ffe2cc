#include "transfer/worker/memory.hpp"

#include <algorithm>
#include <vector>

#include "transfer/worker/cuda.hpp"

namespace peermem {
namespace {

class HostMemory : public Memory {
public:
    explicit HostMemory(size_t size) : bytes_(size) {}

    [[nodiscard]] uintptr_t address() const override { return reinterpret_cast<uintptr_t>(bytes_.data()); }
    void store(std::span<const uint8_t> bytes) override { std::copy(bytes.begin(), bytes.end(), bytes_.begin()); }
    void load(std::span<uint8_t> bytes) override { std::copy(bytes_.begin(), bytes_.end(), bytes.begin()); }

private:
    std::vector<uint8_t> bytes_;
};

// Owns what a CUDA call allocates.
template <class Pointer>
class Allocation {
public:
    explicit Allocation(const cuda::Call<Pointer>& free) : free_(free) {}
    Allocation(const Allocation&) = delete;
    Allocation& operator=(const Allocation&) = delete;
    ~Allocation() {
        if (pointer_ != Pointer{}) {
            free_.unchecked(pointer_);
        }
    }

    [[nodiscard]] Pointer get() const { return pointer_; }
    Pointer* out() { return &pointer_; }

private:
    const cuda::Call<Pointer>& free_;
    Pointer pointer_{};
};

class GpuMemory : public Memory {
public:
    GpuMemory(const PciAddress& gpu, size_t size) : gpu_(gpu) { driver_.allocate(buffer_.out(), size); }

    // Otherwise a copy into the buffer may still be under way when the adapter touches it.
    void order_with_adapter() {
        const unsigned enable = 1;
        driver_.set_pointer_attribute(&enable, cuda::PointerAttribute::sync_memops, buffer_.get());
    }

    [[nodiscard]] cuda::DevicePointer pointer() const { return buffer_.get(); }
    [[nodiscard]] uintptr_t address() const override { return static_cast<uintptr_t>(pointer()); }

    void store(std::span<const uint8_t> bytes) override {
        driver_.copy_to_device(pointer(), bytes.data(), bytes.size());
        driver_.synchronize();
    }
    void load(std::span<uint8_t> bytes) override { driver_.copy_to_host(bytes.data(), pointer(), bytes.size()); }

private:
    const cuda::Driver& driver_ = cuda::driver();
    cuda::CurrentGpu gpu_;
    Allocation<cuda::DevicePointer> buffer_{driver_.free};
};

// The bytes pass through GPU memory each way, which shows that the GPU can use this buffer.
class PinnedHostMemory : public Memory {
public:
    PinnedHostMemory(const PciAddress& gpu, size_t size) : on_gpu_(gpu, size) {
        driver_.allocate_host(buffer_.out(), size, cuda::HostFlags::device_map);
        driver_.host_device_pointer(&seen_from_gpu_, buffer_.get(), 0);
    }

    [[nodiscard]] uintptr_t address() const override { return reinterpret_cast<uintptr_t>(buffer_.get()); }

    void store(std::span<const uint8_t> bytes) override {
        on_gpu_.store(bytes);
        driver_.copy_on_device(seen_from_gpu_, on_gpu_.pointer(), bytes.size());
        driver_.synchronize();
    }
    void load(std::span<uint8_t> bytes) override {
        driver_.copy_on_device(on_gpu_.pointer(), seen_from_gpu_, bytes.size());
        on_gpu_.load(bytes);
    }

private:
    const cuda::Driver& driver_ = cuda::driver();
    GpuMemory on_gpu_;
    Allocation<void*> buffer_{driver_.free_host};
    cuda::DevicePointer seen_from_gpu_{};
};

}  // namespace

std::unique_ptr<Memory> allocate_memory(Path path, const std::optional<PciAddress>& gpu, size_t size) {
    if (path == Path::host) {
        return std::make_unique<HostMemory>(size);
    }
    if (path == Path::pinned_host) {
        return std::make_unique<PinnedHostMemory>(gpu.value(), size);
    }
    auto memory = std::make_unique<GpuMemory>(gpu.value(), size);
    memory->order_with_adapter();
    return memory;
}

}  // namespace peermem

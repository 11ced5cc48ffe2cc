#pragma once

#include <memory>
#include <span>

#include "transfer/result.hpp"

namespace peermem {

// A buffer of one kind, reached the way its real user reaches it and never through the adapter.
class Memory {
public:
    Memory() = default;
    Memory(const Memory&) = delete;
    Memory& operator=(const Memory&) = delete;
    virtual ~Memory() = default;

    // The address to register.
    [[nodiscard]] virtual uintptr_t address() const = 0;
    // Both take the whole buffer, and have finished when they return.
    virtual void store(std::span<const uint8_t> bytes) = 0;
    virtual void load(std::span<uint8_t> bytes) = 0;
};

// Every path but `host` needs a GPU. Throws Failure.
std::unique_ptr<Memory> allocate_memory(Path path, const std::optional<PciAddress>& gpu, size_t size);

}  // namespace peermem

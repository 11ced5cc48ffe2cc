// Usage: loop OPERATION PASSES. Runs the engine with messages of 64 bytes over the stand-in wire, for callgrind.

#include <fmt/core.h>

#include "../unit/fake_transport.hpp"

using namespace peermem;

int main(int /*argc*/, char** argv) {
    constexpr uint32_t size = 64;
    HostRig rig(size * max_messages_per_pass);
    const Step step{from_name<Operation>(argv[1]).value(), Direction::out, size};
    const auto [sender, receiver] = rig.wire.run(task_of(step, std::stoull(argv[2])));
    const auto& counts = rig.wire.counts;
    fmt::print("{} {} {}\n", combine(sender.outcome, receiver.outcome).bytes_verified / size,
               counts[0].doorbells + counts[1].doorbells, counts[0].completions + counts[1].completions);
    return receiver.mismatch || rig.wire.breached ? 1 : 0;
}

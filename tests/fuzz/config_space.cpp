#include "machine/pci/config_space.hpp"

#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace peermem;
    const auto read = config_reader({reinterpret_cast<const char*>(data), size});
    PciFunction function;
    decode_config(read, function);
    buses_behind(read);
    // The writer must never be sent to a place outside the extended capabilities.
    const auto offset = acs_control_offset(read);
    if ((offset && *offset < 0x100) || (function.acs == AcsState::present && !offset)) {
        abort();
    }
    return 0;
}

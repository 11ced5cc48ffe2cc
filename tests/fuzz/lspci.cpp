#include "logs/pasted.hpp"
#include "plain_output.hpp"
#include "rules/capture.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace peermem;
    try {
        if (const auto capture = parse_lspci(plain_text({data, data + size}, size_t{1} << 20))) {
            require_plain_output({judge_without_transfer(judge_capture(*capture, "file", {})),
                                  Topology{{{"file", capture->machine}}, {}}});
        }
    } catch (const Malformed&) {
        return 0;
    }
    return 0;
}

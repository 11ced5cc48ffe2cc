// The whole of `explain`: unpacking, decoding, scanning, lspci's text, the rules and the reports.

#include "explain/explain.hpp"
#include "explain/scanner.hpp"
#include "os/input.hpp"
#include "plain_output.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace peermem;
    const std::string_view bytes(reinterpret_cast<const char*>(data), size);
    try {
        LogSummary log;
        Scanner scanner(log, "file");
        size_t total = 0;
        PlainText text([&](std::string_view piece) {
            if ((total += piece.size()) > size_t{1} << 20) {
                throw Malformed("enough");
            }
            scanner.add(piece);
        });
        text.add(bytes.substr(0, size / 3));
        text.add(bytes.substr(size / 3));
        text.finish();
        scanner.finish();
        require_plain_output(explain(log, {}));
    } catch (const Malformed&) {
        return 0;
    } catch (const Error&) {
        return 0;
    }
    return 0;
}

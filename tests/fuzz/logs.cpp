// The whole of `explain`: decompressing, cleaning, scanning, lspci's text, the rules and the reports.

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
        std::array pieces{bytes.substr(0, size / 3 + 1), bytes.substr(std::min(size, size / 3 + 1))};
        const auto next_piece = [&] { return std::exchange(pieces[0], std::exchange(pieces[1], {})); };
        stream_text(next_piece, [&](std::string_view piece) {
            if ((total += piece.size()) > size_t{1} << 20) {
                throw Malformed("enough");
            }
            scanner.add(piece);
        });

        scanner.finish();
        auto [diagnosis, machines] = explain(log, {});
        require_plain_output({std::move(diagnosis), Topology{std::move(machines), {}}});
    } catch (const Malformed&) {
        return 0;
    } catch (const Error&) {
        return 0;
    }
    return 0;
}

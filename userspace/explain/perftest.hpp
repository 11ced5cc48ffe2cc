#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace peermem {

struct PerftestTable {
    double last_size = 0;
    // The best rate among message sizes of at least 64 KiB. Zero if there are none.
    double best_gbps = 0;
    // The offset of the best row, or of the last row if there is no best one.
    size_t offset = 0;
};

// `text` begins at the heading "BW average[". Rows are recognised by their numbers, not by line breaks.
PerftestTable read_perftest_table(std::string_view text);

}  // namespace peermem

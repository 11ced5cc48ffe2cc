#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace peermem {

struct PerftestTable {
    double last_size = 0;
    // Of the rows from 64 KiB up. Zero if there is none.
    double best_gbps = 0;
    // Where that row begins, or else the last one.
    size_t offset = 0;
};

// `text` begins at the heading "BW average[". Rows are known by their numbers, not by their lines.
PerftestTable read_perftest_table(std::string_view text);

}  // namespace peermem

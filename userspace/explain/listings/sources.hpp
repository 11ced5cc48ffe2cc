#pragma once

#include <string>
#include <vector>

namespace peermem {

struct SourceText {
    // The host, pod, container or task. Empty for lines that name none.
    std::string label;
    std::string text;
};

// Groups lines by the source that their prefixes name, and removes the prefixes. Throws Malformed past a limit.
std::vector<SourceText> split_by_source(std::string_view text);

}  // namespace peermem

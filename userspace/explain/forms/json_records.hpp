#pragma once

#include "input/decompress.hpp"

namespace peermem {

// Takes a program's lines out of the JSON of Docker, Fluent Bit, Loki, CloudWatch, Cloud Logging and journalctl.
// Other lines pass unchanged. A record on a line of its own keeps its line number.
class JsonRecords {
public:
    explicit JsonRecords(ByteSink sink) : sink_(std::move(sink)) {}

    void add(std::string_view text);
    void finish();

private:
    void decode_line();

    ByteSink sink_;
    // The current line, while it may be JSON.
    std::string line_;
    bool is_in_other_line_ = false;
    bool has_seen_json_ = false;
};

}  // namespace peermem

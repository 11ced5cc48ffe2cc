#pragma once

#include "input/decompress.hpp"

namespace peermem {

// Undoes HTML's entities and the tags around pasted text, Markdown's backslashes, and rsyslog's #011.
class Markup {
public:
    explicit Markup(ByteSink sink) : sink_(std::move(sink)) {}

    void add(std::string_view text);
    void finish();

private:
    void decode(std::string_view text, size_t held_back);

    ByteSink sink_;
    // Markup that may end in the next block.
    std::string pending_;
};

}  // namespace peermem

#pragma once

#include <cstdlib>

#include "report/report.hpp"

// Whatever went in, only printable ASCII may come out.
inline void require_plain_output(const peermem::Report& report) {
    for (const char character : to_text(report) + to_json(report) + to_markdown(report) + to_prometheus(report)) {
        if (character != '\n' && (character < ' ' || character > '~')) {
            abort();
        }
    }
}

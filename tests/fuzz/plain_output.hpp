#pragma once

#include <cstdlib>

#include "os/printable.hpp"
#include "os/text.hpp"
#include "report/writers/writers.hpp"

// Whatever went in, only visible text may come out.
inline void require_plain_output(const peermem::CommandResult& result) {
    const peermem::Report report = make_report(result);
    const std::string output = to_text(report) + to_json(report) + to_markdown(report) + to_prometheus(report);
    for (const auto line : peermem::split(output, '\n')) {
        if (peermem::printable(line) != line) {
            abort();
        }
    }
}

#include <fmt/core.h>

#include <algorithm>

#include "os/printable.hpp"
#include "os/text.hpp"
#include "report/writers/parts.hpp"

namespace peermem {
namespace {

std::string shortened(std::string_view full_text) {
    constexpr size_t max_length = 80;
    constexpr std::string_view ellipsis = "...";
    std::string text = printable(full_text);
    std::ranges::replace_if(
        text, [](unsigned char byte) { return byte < ' ' || byte > '~'; }, '?');
    if (text.size() > max_length) {
        const size_t room = max_length - ellipsis.size();
        const size_t space = text.rfind(' ', room);
        // Cut inside a long word, because part of a device's name is more useful than none.
        text.resize(space != std::string::npos && space > room / 2 ? space : room);
        text += ellipsis;
    }
    return text + "\n";
}

std::string cause_line(const Finding& cause, const Findings& findings) {
    const auto others = std::ranges::count_if(findings, [&](const Finding& finding) {
        return &finding != &cause && !finding.follows && finding.severity <= cause.severity;
    });
    return fmt::format("{} {}{}: {}", name_of(cause.id), cause.subject,
                       others > 0 ? fmt::format(" (+{} more)", others) : "",
                       cause.brief.empty() ? first_sentence(cause.summary) : cause.brief);
}

}  // namespace

std::string to_line(const Report& report) {
    if (!report.conclusion) {
        return shortened(headline(report));
    }
    const Conclusion& conclusion = *report.conclusion;
    const Findings& findings = report.diagnosis.findings;
    if (conclusion.finding && (conclusion.is_root_cause || conclusion.status == Conclusion::Status::fail)) {
        return shortened(cause_line(findings.at(*conclusion.finding), findings));
    }
    const bool found_no_error = conclusion.status == Conclusion::Status::no_error_found;
    return shortened(fmt::format("{}: {}{}", name_of(report.diagnosis.verdict),
                                 found_no_error ? "No error was found. " : "", conclusion.reason));
}

std::string to_line(const Error& error) {
    return shortened(std::string("error: ") + error.what());
}

}  // namespace peermem

#include <fmt/core.h>

#include "machine/names.hpp"
#include "os/text.hpp"
#include "report/report.hpp"

namespace peermem {
namespace {

// Inside a fence nothing is markup. The text cannot end it, since the fence is longer than any run in it.
std::string fenced(const std::string& text) {
    size_t longest = 2;
    for (size_t at = text.find('`'); at != std::string::npos; at = text.find('`', at)) {
        const size_t end = std::min(text.find_first_not_of('`', at), text.size());
        longest = std::max(longest, end - at);
        at = end;
    }
    const std::string fence(longest + 1, '`');
    return text.empty() ? "" : fence + "text\n" + text + fence + "\n";
}

// A cause with all that follows from it, or findings of one kind.
bool belongs_to(const Finding& first, const Finding& finding) {
    return finding.follows || (finding.id == first.id && finding.severity == first.severity);
}

}  // namespace

std::string to_markdown(const Report& report) {
    // Only our own fixed words stand outside a fence.
    std::vector<std::string> parts{fmt::format("## peermem-check {}: {}\n", version, name_of(report.judgement.verdict)),
                                   fenced(details_text(report))};
    const Findings& findings = report.judgement.findings;
    for (auto first = findings.begin(); first != findings.end();) {
        const auto end = std::find_if(first + 1, findings.end(),
                                      [&](const Finding& finding) { return !belongs_to(*first, finding); });
        parts.push_back(fmt::format("### {}: `{}`\n", name_of(first->severity), name_of(first->id)));
        parts.push_back(fenced(to_text(Findings(first, end))));
        first = end;
    }
    parts.push_back(fenced(closing_text(report)));
    return paragraphs(parts);
}

}  // namespace peermem

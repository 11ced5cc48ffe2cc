#include <fmt/core.h>

#include <functional>

#include "machine/modules/names.hpp"
#include "machine/text_redaction.hpp"
#include "os/text.hpp"
#include "report/report.hpp"

namespace peermem {
namespace {

// Inside a fence nothing is markup. The text cannot end it, since the fence is longer than any run in it.
std::string fenced(const std::string& text) {
    size_t max_length = 2;
    for (size_t at = text.find('`'); at != std::string::npos; at = text.find('`', at)) {
        const size_t end = std::min(text.find_first_not_of('`', at), text.size());
        max_length = std::max(max_length, end - at);
        at = end;
    }
    const std::string fence(max_length + 1, '`');
    return text.empty() ? "" : fence + "text\n" + text + fence + "\n";
}

// A cause with all that follows from it, or findings of one kind.
bool belongs_to(const Finding& first, const Finding& finding) {
    return finding.follows || (finding.id == first.id && finding.severity == first.severity);
}

void hide_hosts(CheckDetails& check, Findings& findings, TextRedactor& redact) {
    redact.add_host(check.snapshot.platform.host_name, "this-host");
    if (!check.run.remote) {
        return;
    }
    const RemoteMachine& remote = *check.run.remote;
    redact.add_host(remote.host, "peer");
    redact.add_host(remote.snapshot ? remote.snapshot->platform.host_name : "", "peer");
    // It is in the words of ssh, which may name any host on the way.
    for (auto& finding : findings) {
        std::replace(finding.evidence.begin(), finding.evidence.end(), remote.problem, std::string("(redacted)"));
    }
}

void hide_hosts(ClusterRun& run, TextRedactor& redact) {
    for (size_t rank = 0; rank < run.members.size(); ++rank) {
        // Renamed here too, so that the matrix stays aligned.
        if (std::string& host = run.members[rank].config.host; !host.empty()) {
            const std::string alias = fmt::format("rank{}", rank);
            redact.add_host(std::exchange(host, alias), alias);
        }
    }
}

std::string markdown_of(const Report& report, const std::function<std::string(const std::string&)>& filter) {
    const auto block = [&](const std::string& text) { return fenced(filter(text)); };
    // Only our own fixed words stand outside a fence.
    std::vector<std::string> parts{fmt::format("## peermem-check {}: {}\n", version, name_of(report.diagnosis.verdict)),
                                   block(details_text(report))};
    const Findings& findings = report.diagnosis.findings;
    for (auto first = findings.begin(); first != findings.end();) {
        const auto end = std::find_if(first + 1, findings.end(),
                                      [&](const Finding& finding) { return !belongs_to(*first, finding); });
        parts.push_back(fmt::format("### {}: `{}`\n", name_of(first->severity), name_of(first->id)));
        parts.push_back(block(to_text(Findings(first, end))));
        first = end;
    }
    parts.push_back(block(closing_text(report)));
    return paragraphs(parts);
}

}  // namespace

std::string to_markdown(const Report& report) {
    return markdown_of(report, [](const std::string& text) { return text; });
}

// Only words change. Judging a redacted machine again could come to another verdict.
std::string to_redacted_markdown(Report report) {
    TextRedactor redact;
    if (auto* check = std::get_if<CheckDetails>(&report.details)) {
        hide_hosts(*check, report.diagnosis.findings, redact);
    } else if (auto* cluster = std::get_if<ClusterRun>(&report.details)) {
        hide_hosts(*cluster, redact);
    }
    return markdown_of(report, std::ref(redact));
}

}  // namespace peermem

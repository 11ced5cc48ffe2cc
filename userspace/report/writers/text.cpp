#include <fmt/core.h>

#include <algorithm>

#include "os/printable.hpp"
#include "report/writers/parts.hpp"

namespace peermem {
namespace {

struct StatusLabel {
    std::string_view words;
    Severity shade;
};

StatusLabel label_of(Conclusion::Status status) {
    constexpr std::array<StatusLabel, 4> labels{{{"PASS", Severity::info},
                                                 {"FAIL", Severity::error},
                                                 {"NOT PROVED", Severity::warning},
                                                 {"NO ERROR FOUND", Severity::info}}};
    return labels.at(static_cast<size_t>(status));
}

std::string ignored_text(const Findings& ignored, const Page& page) {
    const auto names =
        mapped(ignored, [](const Finding& it) { return fmt::format("{} ({})", name_of(it.id), it.subject); });
    return names.empty() ? "" : page.wrapped("Ignored: ", join(names, ", "));
}

std::string counts_text(const Findings& findings) {
    const auto count = [&](Severity severity) {
        return count_text(static_cast<uint64_t>(std::ranges::count(findings, severity, &Finding::severity)),
                          name_of(severity));
    };
    return count(Severity::error) + ", " + count(Severity::warning) + ".";
}

// As in "acs-redirect (0000:17:01.0, 0000:17:02.0), which also causes p2p-path-blocked".
std::string cause_text(const Finding& cause, const Findings& findings) {
    constexpr size_t max_subjects = 3;
    std::vector<std::string> subjects;
    std::vector<std::string> effects;
    for (const auto& finding : findings) {
        if (finding.id == cause.id && finding.summary == cause.summary) {
            add_once(subjects, finding.subject);
        } else if (finding.follows && finding.follows->id == cause.id) {
            add_once(effects, std::string(name_of(finding.id)));
        }
    }
    return fmt::format("{} ({}){}", name_of(cause.id), some_of(subjects, max_subjects),
                       effects.empty() ? "" : ", which also causes " + join(effects, ", "));
}

std::string next_step_text(const Remedy& step, const Page& page) {
    const std::string lead = "Next step:  ";
    const std::string one_line = lead + printable(step.action + ": " + step.command);
    return !step.command.empty() && one_line.size() <= page.width ? one_line + "\n" : remedy_text(lead, step, page);
}

std::string repeated_next_step(const Remedy& step, const Page& page) {
    const std::string lead = "Next: ";
    if (step.command.empty()) {
        return page.line(lead, step.action + ".");
    }
    return page.fits(lead, step.command) ? page.line(lead, step.command) : "Next:\n" + page.command(2, step.command);
}

}  // namespace

std::string headline(const Report& report) {
    return report.conclusion
               ? fmt::format("{}: {}", label_of(report.conclusion->status).words, report.conclusion->reason)
               : report.statement.value_or("No error was found.");
}

std::string conclusion_text(const Report& report, const TextStyle& style) {
    if (!report.conclusion) {
        return "";
    }
    const Conclusion& conclusion = *report.conclusion;
    const auto [label, shade] = label_of(conclusion.status);
    std::string text =
        highlighted(style.line(std::string(label) + ": ", conclusion.reason), label.size(), shade, style.colour);
    if (conclusion.finding) {
        const Findings& findings = report.diagnosis.findings;
        text += style.wrapped(conclusion.is_root_cause ? "Root cause: " : "Attention:  ",
                              cause_text(findings.at(*conclusion.finding), findings));
    }
    text += next_step_text(conclusion.next_step, style);
    return conclusion.notes.empty() ? text : text + style.wrapped("Note:       ", join(conclusion.notes, " "));
}

std::string details_text(const Report& report, const TextStyle& style) {
    return paragraphs(mapped(report.sections, [&](const auto& section) { return section->text(style); }));
}

// The next step is repeated, since the top of a long report has scrolled away.
std::string closing_text(const Report& report, const Page& page) {
    const Diagnosis& diagnosis = report.diagnosis;
    std::string text = ignored_text(diagnosis.ignored, page);
    if (report.statement) {
        text += page.line("", *report.statement);
    }
    if (report.conclusion && report.conclusion->shows_verdict) {
        text +=
            page.line("Verdict: ", fmt::format("{}. {}", name_of(diagnosis.verdict), counts_text(diagnosis.findings))) +
            repeated_next_step(report.conclusion->next_step, page);
    }
    return text;
}

std::string to_text(const Report& report, const TextStyle& style) {
    const auto cause = report.conclusion ? report.conclusion->finding : std::nullopt;
    return paragraphs({conclusion_text(report, style), details_text(report, style),
                       findings_text(report.diagnosis.findings, style, cause), closing_text(report, style)});
}

std::string ChangeRows::text(const TextStyle& style) const {
    std::string lines;
    for (const auto& change : changes) {
        lines += style.wrapped(change.done ? "Done:  " : "To do: ", change.description);
    }
    return changes.empty() ? "There is nothing that fix can change.\n" : lines;
}

void ChangeRows::add_to(Json& json) const {
    json["changes"] = mapped(changes, [](const Change& change) {
        return Json{{"description", change.description}, {"done", change.done}};
    });
}

}  // namespace peermem

#include <fmt/core.h>

#include <algorithm>

#include "os/printable.hpp"
#include "report/writers/text_parts.hpp"

namespace peermem {
namespace {

std::string rows_text(const CheckRows& rows) {
    return check_text(rows);
}

std::string rows_text(const ClusterRows& rows) {
    return cluster_text(rows);
}

std::string rows_text(const FleetRows& rows) {
    return fleet_text(rows);
}

std::string rows_text(const std::vector<TopologyRows>& machines) {
    std::vector<std::string> parts;
    for (const auto& [file, tree, pairs] : machines) {
        parts.push_back(machines.size() > 1 ? printable(file) + ":\n" : "");
        parts.push_back(tree_text(tree));
        parts.push_back(pairs_text(pairs));
    }
    return paragraphs(parts);
}

std::string rows_text(const SymbolRows& rows) {
    Table symbols{{"Symbol", "CRC", "Licence", "Exported by"}};
    for (const auto& [name, provider, path, offer] : rows.symbols) {
        if (path) {
            symbols.push_back({name, crc_text(offer.crc), offer.gpl_only ? "GPL" : "any", *path});
        } else {
            symbols.push_back({name, "-", "-", "no module"});
        }
    }
    Table clients{{"State", "Version", "Peer-memory module"}};
    for (const auto& client : rows.clients) {
        clients.push_back({std::string(name_of(client.state)), client.version, client.path});
    }
    return paragraphs({aligned({{"Kernel", rows.kernel}}), aligned(symbols),
                       rows.clients.empty() ? "No peer-memory module is installed.\n" : aligned(clients)});
}

std::string rows_text(const std::vector<KernelSync>& kernels) {
    Table table{{"Kernel", "Action", "State afterwards"}};
    for (const auto& kernel : kernels) {
        table.push_back({kernel.kernel, std::string(name_of(kernel.action)), std::string(name_of(kernel.state))});
    }
    return kernels.empty() ? "No kernel is installed.\n" : aligned(table);
}

// It is the closing line.
std::string rows_text(const Statement& /*statement*/) {
    return "";
}

std::string changes_text(const std::vector<Change>& changes) {
    std::string text;
    for (const auto& change : changes) {
        text += wrapped(change.done ? "Done:  " : "To do: ", change.description);
    }
    return changes.empty() ? "There is nothing that fix can change.\n" : text;
}

std::string ignored_text(const Findings& ignored) {
    std::vector<std::string> names;
    for (const auto& finding : ignored) {
        names.push_back(fmt::format("{} ({})", name_of(finding.id), finding.subject));
    }
    return names.empty() ? "" : wrapped("Ignored: ", join(names, ", "));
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

std::string next_step_text(const Remedy& step) {
    const std::string lead = "Next step:  ";
    const std::string one_line = lead + printable(step.action + ": " + step.command);
    return !step.command.empty() && one_line.size() <= text_width ? one_line + "\n" : remedy_text(lead, step);
}

}  // namespace

std::string conclusion_text(const Report& report, Colour colour) {
    if (!report.conclusion) {
        return "";
    }
    const Conclusion& conclusion = *report.conclusion;
    constexpr std::array<std::pair<std::string_view, Severity>, 3> labels{
        {{"PASS", Severity::info}, {"FAIL", Severity::error}, {"NOT PROVED", Severity::warning}}};
    const auto [label, shade] = labels.at(static_cast<size_t>(conclusion.status));
    std::string text =
        highlighted(fmt::format("{}: {}\n", label, printable(conclusion.reason)), label.size(), shade, colour);
    if (conclusion.finding) {
        const Findings& findings = report.diagnosis.findings;
        text += wrapped(conclusion.is_root_cause ? "Root cause: " : "Attention:  ",
                        cause_text(findings.at(*conclusion.finding), findings));
    }
    text += next_step_text(conclusion.next_step);
    return conclusion.notes.empty() ? text : text + wrapped("Note:       ", join(conclusion.notes, " "));
}

std::string details_text(const Report& report) {
    return paragraphs({report.changes ? changes_text(*report.changes) : "", report.nccl ? nccl_text(*report.nccl) : "",
                       std::visit([](const auto& rows) { return rows_text(rows); }, report.rows)});
}

// The next step is repeated, since the top of a long report has scrolled away.
std::string closing_text(const Report& report) {
    const Diagnosis& diagnosis = report.diagnosis;
    std::string text = ignored_text(diagnosis.ignored);
    if (const auto* statement = std::get_if<Statement>(&report.rows)) {
        text += printable(statement->text) + "\n";
    }
    if (report.conclusion && report.conclusion->shows_verdict) {
        const Remedy& step = report.conclusion->next_step;
        text += fmt::format("Verdict: {}. {}\nNext: {}\n", name_of(diagnosis.verdict), counts_text(diagnosis.findings),
                            printable(step.command.empty() ? step.action + "." : step.command));
    }
    return text;
}

std::string to_text(const Report& report, Colour colour) {
    return paragraphs({conclusion_text(report, colour), details_text(report),
                       findings_text(report.diagnosis.findings, colour), closing_text(report)});
}

}  // namespace peermem

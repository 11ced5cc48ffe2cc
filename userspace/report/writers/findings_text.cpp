#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "os/printable.hpp"
#include "os/regex.hpp"
#include "report/writers/text_parts.hpp"

namespace peermem {
namespace {

constexpr const char* evidence_lead = "  evidence: ";
constexpr const char* continued_lead = "            ";

bool differ_only_in_subject(const Finding& one, const Finding& other) {
    return one.id == other.id && one.severity == other.severity && one.summary == other.summary &&
           one.remedies == other.remedies;
}

// Lines that differ only in the devices that they name are shown a few times, and then counted.
std::vector<std::string> folded(const std::vector<std::string>& lines) {
    constexpr size_t max_unfolded = 4;
    constexpr size_t shown_when_folded = 2;
    if (lines.size() <= max_unfolded) {
        return lines;
    }
    static const Regex device_name(R"([0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]|mlx5_\d+)");
    std::map<std::string, size_t> total;
    for (const auto& line : lines) {
        ++total[device_name.replace_all(line, "")];
    }
    std::map<std::string, size_t> seen;
    std::vector<std::string> shown;
    for (const auto& line : lines) {
        const std::string shape = device_name.replace_all(line, "");
        const size_t count = ++seen[shape];
        if (total[shape] <= max_unfolded || count <= shown_when_folded) {
            shown.push_back(line);
        } else if (count == total[shape]) {
            shown.push_back(fmt::format("and the same for {} more; --json lists them all", count - shown_when_folded));
        }
    }
    return shown;
}

// Evidence is not wrapped, so that a quoted line can be searched for.
std::string evidence_text(std::span<const Finding> findings) {
    std::vector<std::string> lines;
    for (const auto& finding : findings) {
        for (const auto& line : finding.evidence) {
            const bool is_clear = findings.size() == 1 || contains(line, finding.subject);
            lines.push_back(is_clear ? line : finding.subject + ": " + line);
        }
    }
    std::string text;
    for (const auto& line : folded(lines)) {
        text.append(text.empty() ? evidence_lead : continued_lead).append(printable(line)).append("\n");
    }
    return text;
}

std::string subjects_of(std::span<const Finding> findings) {
    std::vector<std::string> subjects;
    for (const auto& finding : findings) {
        subjects.push_back(finding.subject);
    }
    return "(" + join(subjects, ", ") + ")";
}

std::string effects_text(const Findings& effects) {
    std::string text;
    for (auto first = effects.begin(); first != effects.end();) {
        const auto end =
            std::find_if(first, effects.end(), [&](const Finding& it) { return !differ_only_in_subject(*first, it); });
        text += wrapped("  effect:   ",
                        fmt::format("{} {}: {}", name_of(first->id), subjects_of({first, end}), first->summary));
        text += evidence_text({first, end});
        first = end;
    }
    return text;
}

// Findings that differ only in their subject are shown once, with their effects under them.
std::string group_text(std::span<const Finding> group, Colour colour) {
    Findings causes;
    Findings effects;
    for (const auto& finding : group) {
        (finding.follows && !causes.empty() ? effects : causes).push_back(finding);
    }
    const Finding& first = group[0];
    const std::string lead = fmt::format("{}: {} ", name_of(first.severity), name_of(first.id));
    return highlighted(wrapped(lead, subjects_of(causes)), lead.size() - 1, first.severity,
                       first.is_info() ? Colour::off : colour) +
           wrapped("  ", first.summary) + evidence_text(causes) + effects_text(effects);
}

std::string remedies_text(const Finding& finding, bool repeats_the_last) {
    // Information asks for no action.
    const std::string lead = finding.is_info() ? "  hint:     " : "  fix:      ";
    if (repeats_the_last) {
        return lead + "The same as above.\n";
    }
    std::string text;
    for (const auto& it : finding.remedies) {
        text += remedy_text(lead, {it.actor, fmt::format("[{}] {}", name_of(it.actor), it.action), it.command});
    }
    return text;
}

}  // namespace

std::string remedy_text(const std::string& lead, const Remedy& remedy) {
    if (remedy.command.empty()) {
        return wrapped(lead, remedy.action + ".");
    }
    return wrapped(lead, remedy.action + ":") + std::string(lead.size() + 2, ' ') + printable(remedy.command) + "\n";
}

std::string highlighted(std::string text, size_t length, Severity severity, Colour colour) {
    constexpr std::array bold_red_yellow_green{"\x1b[1;31m", "\x1b[1;33m", "\x1b[1;32m"};
    if (colour == Colour::on) {
        text.insert(length, "\x1b[0m").insert(0, bold_red_yellow_green.at(static_cast<size_t>(severity)));
    }
    return text;
}

std::string findings_text(const Findings& findings, Colour colour) {
    std::vector<std::string> parts;
    std::vector<Remedy> last_shown;
    for (auto first = findings.begin(); first != findings.end();) {
        const auto end = std::find_if(first + 1, findings.end(), [&](const Finding& finding) {
            return !finding.follows && !differ_only_in_subject(*first, finding);
        });
        parts.push_back(group_text({first, end}, colour) +
                        remedies_text(*first, !last_shown.empty() && first->remedies == last_shown));
        last_shown = first->remedies;
        first = end;
    }
    return paragraphs(parts);
}

}  // namespace peermem

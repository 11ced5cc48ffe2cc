#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "os/regex.hpp"
#include "report/writers/parts.hpp"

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

std::string evidence_text(std::span<const Finding> findings, const Page& page) {
    std::vector<std::string> lines;
    for (const auto& finding : findings) {
        for (const auto& line : finding.evidence) {
            const bool is_clear = findings.size() == 1 || contains(line, finding.subject);
            lines.push_back(is_clear ? line : finding.subject + ": " + line);
        }
    }
    std::string text;
    for (const auto& line : folded(lines)) {
        text += page.line(text.empty() ? evidence_lead : continued_lead, line);
    }
    return text;
}

std::string subjects_of(std::span<const Finding> findings, size_t limit = SIZE_MAX) {
    return "(" + some_of(mapped(findings, &Finding::subject), limit) + ")";
}

// On a terminal the line loses its subjects, and then its last words, until it fits.
std::string info_line(const std::string& lead, std::span<const Finding> infos, const Page& page) {
    const std::string_view id = name_of(infos[0].id);
    const std::string sentence = first_sentence(infos[0].summary);
    for (const size_t limit : {4U, 2U, 1U}) {
        if (const auto words = fmt::format("{} {}: {}", id, subjects_of(infos, limit), sentence);
            page.fits(lead, words)) {
            return page.line(lead, words);
        }
    }
    const std::string words = fmt::format("{}: {}", id, sentence);
    if (page.fits(lead, words)) {
        return page.line(lead, words);
    }
    constexpr std::string_view ellipsis = " ...";
    const std::string lines = Page{page.width - ellipsis.size()}.wrapped(lead, words);
    return page.line(lead, lines.substr(lead.size(), lines.find('\n') - lead.size()).append(ellipsis));
}

std::string effects_text(const Findings& effects, const TextStyle& style) {
    const std::string lead = "  effect:   ";
    std::string text;
    for (auto first = effects.begin(); first != effects.end();) {
        const auto end =
            std::find_if(first, effects.end(), [&](const Finding& it) { return !differ_only_in_subject(*first, it); });
        const std::span same(first, end);
        text +=
            style.shortens_infos && first->is_info()
                ? info_line(lead, same, style)
                : style.wrapped(lead, fmt::format("{} {}: {}", name_of(first->id), subjects_of(same), first->summary)) +
                      evidence_text(same, style);
        first = end;
    }
    return text;
}

// Findings that differ only in their subject are shown once, with their effects under them.
struct FindingGroup {
    explicit FindingGroup(std::span<const Finding> findings) {
        for (const auto& finding : findings) {
            (finding.follows && !causes.empty() ? effects : causes).push_back(finding);
        }
    }

    Findings causes;
    Findings effects;
};

std::string group_text(const FindingGroup& group, const TextStyle& style) {
    const Finding& first = group.causes[0];
    const std::string lead = fmt::format("{}: {} ", name_of(first.severity), name_of(first.id));
    return highlighted(style.wrapped(lead, subjects_of(group.causes)), lead.size() - 1, first.severity,
                       first.is_info() ? Colour::off : style.colour) +
           style.wrapped("  ", first.summary) + evidence_text(group.causes, style) + effects_text(group.effects, style);
}

std::string remedies_text(const Finding& finding, bool repeats_previous, const Page& page) {
    // An info requires no action, so its remedies are only hints.
    const std::string lead = finding.is_info() ? "  hint:     " : "  fix:      ";
    if (repeats_previous) {
        return lead + "The same as above.\n";
    }
    std::string text;
    for (const auto& it : finding.remedies) {
        text += remedy_text(lead, {it.actor, fmt::format("[{}] {}", name_of(it.actor), it.action), it.command}, page);
    }
    return text;
}

}  // namespace

std::string highlighted(std::string text, size_t length, Severity severity, Colour colour) {
    constexpr std::array bold_red_yellow_green{"\x1b[1;31m", "\x1b[1;33m", "\x1b[1;32m"};
    if (colour == Colour::on) {
        text.insert(length, "\x1b[0m").insert(0, bold_red_yellow_green.at(static_cast<size_t>(severity)));
    }
    return text;
}

std::string remedy_text(const std::string& lead, const Remedy& remedy, const Page& page) {
    if (remedy.command.empty()) {
        return page.wrapped(lead, remedy.action + ".");
    }
    return page.wrapped(lead, remedy.action + ":") + page.command(lead.size() + 2, remedy.command);
}

std::string findings_text(const Findings& findings, const TextStyle& style, std::optional<size_t> shown_whole) {
    std::vector<std::string> parts;
    // Consecutive infos form one paragraph.
    std::optional<size_t> last_infos;
    std::vector<Remedy> last_shown;
    for (auto first = findings.begin(); first != findings.end();) {
        const auto end = std::find_if(first + 1, findings.end(), [&](const Finding& finding) {
            return !finding.follows && !differ_only_in_subject(*first, finding);
        });
        const FindingGroup group({first, end});
        const bool is_shown_whole = shown_whole && *shown_whole >= static_cast<size_t>(first - findings.begin()) &&
                                    *shown_whole < static_cast<size_t>(end - findings.begin());
        if (style.shortens_infos && first->is_info() && !is_shown_whole) {
            if (!last_infos || *last_infos + 1 != parts.size()) {
                last_infos = parts.size();
                parts.emplace_back();
            }
            parts.back() += info_line("info: ", group.causes, style) + effects_text(group.effects, style);
        } else {
            parts.push_back(group_text(group, style) +
                            remedies_text(*first, !last_shown.empty() && first->remedies == last_shown, style));
            last_shown = first->remedies;
        }
        first = end;
    }
    if (last_infos) {
        parts[*last_infos] += style.line("      ", "Add --verbose for the details of each info.");
    }
    return paragraphs(parts);
}

}  // namespace peermem

#include "os/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "report/check_text.hpp"
#include "report/cluster_text.hpp"
#include "report/topology_text.hpp"
#include "rules/modules/build_plan.hpp"
#include "rules/modules/module_fit.hpp"

namespace peermem {
namespace {

std::string render(const Diagnosis& /*diagnosis*/, const CheckDetails& details) {
    return check_summary(details);
}

std::string render(const Diagnosis& /*diagnosis*/, const ClusterRun& run) {
    return cluster_summary(run);
}

std::string render(const Diagnosis& diagnosis, const Topology& topology) {
    std::vector<std::string> parts;
    for (const auto& [name, snapshot] : topology.machines) {
        parts.push_back(topology.machines.size() > 1 ? printable(name) + ":\n" : "");
        parts.push_back(topology.with_tree ? pci_tree_text(snapshot, diagnosis.findings) : "");
        parts.push_back(pairs_text(snapshot, topology.options));
    }
    return paragraphs(parts);
}

std::string render(const Diagnosis& /*diagnosis*/, const ModuleTree& tree) {
    Table symbols{{"Symbol", "CRC", "Export", "Provider"}};
    for (const auto& [name, provider, offer] : needed_symbols(tree)) {
        if (provider == nullptr) {
            symbols.push_back({name, "-", "-", "none"});
        } else {
            symbols.push_back({name, crc_text(offer.crc), offer.gpl_only ? "GPL" : "any", provider->path});
        }
    }
    Table clients{{"State", "Version", "Peer-memory module"}};
    for (const auto* client : clients_on_disk(tree)) {
        clients.push_back({std::string(name_of(assess(tree, *client).compatibility)), client->version, client->path});
    }
    return paragraphs({aligned({{"Kernel", tree.kernel}}), aligned(symbols),
                       clients.size() > 1 ? aligned(clients) : "No peer-memory module is on disk.\n"});
}

std::string render(const Diagnosis& /*diagnosis*/, const std::vector<KernelSync>& kernels) {
    Table table{{"Kernel", "Action", "State afterwards"}};
    for (const auto& kernel : kernels) {
        table.push_back({kernel.kernel, std::string(name_of(kernel.action)), std::string(name_of(kernel.state))});
    }
    return kernels.empty() ? "No kernel is installed.\n" : aligned(table);
}

std::string render(const Diagnosis& /*diagnosis*/, const Statement& /*outcome*/) {
    return "";
}

bool differ_only_in_subject(const Finding& one, const Finding& other) {
    return one.id == other.id && one.severity == other.severity && one.summary == other.summary && one.fix == other.fix;
}

// Findings that differ only in their subject are told once, and what follows from them is told under them.
std::string group_text(std::span<const Finding> group) {
    const Finding& first = group[0];
    std::vector<std::string> subjects;
    std::string seen;
    std::string effects;
    for (const auto& finding : group) {
        if (finding.follows) {
            effects +=
                wrapped("  so:   ", fmt::format("{} ({}): {}", name_of(finding.id), finding.subject, finding.summary));
        } else {
            subjects.push_back(finding.subject);
        }
    }
    for (const auto& finding : group) {
        for (const auto& line : finding.evidence) {
            const bool named = subjects.size() == 1 || finding.follows || contains(line, finding.subject);
            (finding.follows ? effects : seen) +=
                "  seen: " + printable(named ? line : finding.subject + ": " + line) + "\n";
        }
    }
    return wrapped(fmt::format("{}: {} ", name_of(first.severity), name_of(first.id)),
                   "(" + join(subjects, ", ") + ")") +
           wrapped("  ", first.summary) + seen + effects;
}

std::string remedies_text(const std::vector<Remedy>& remedies) {
    std::string text;
    for (const auto& remedy : remedies) {
        text += wrapped("  fix:  ", Remedy{remedy.actor, remedy.action}.text() + (remedy.command.empty() ? "" : ":"));
        text += remedy.command.empty() ? "" : "          " + printable(remedy.command) + "\n";
    }
    return text;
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

}  // namespace

std::string to_text(const Findings& findings) {
    std::vector<std::string> parts;
    std::vector<Remedy> last_shown;
    for (auto first = findings.begin(); first != findings.end();) {
        const auto end = std::find_if(first + 1, findings.end(), [&](const Finding& finding) {
            return !finding.follows && !differ_only_in_subject(*first, finding);
        });
        const bool repeats = !last_shown.empty() && first->fix == last_shown;
        parts.push_back(group_text({first, end}) + (repeats ? "  fix:  the same\n" : remedies_text(first->fix)));
        last_shown = first->fix;
        first = end;
    }
    return paragraphs(parts);
}

std::string details_text(const Report& report) {
    return paragraphs(
        {report.changes ? changes_text(*report.changes) : "",
         std::visit([&](const auto& details) { return render(report.diagnosis, details); }, report.details)});
}

std::string closing_text(const Report& report) {
    std::string text = ignored_text(report.diagnosis.ignored);
    const auto* topology = std::get_if<Topology>(&report.details);
    if (const auto* check = std::get_if<CheckDetails>(&report.details)) {
        text += check_closing(report.diagnosis, *check);
    } else if (std::holds_alternative<ClusterRun>(report.details)) {
        text += cluster_closing(report.diagnosis);
    } else if (const auto* outcome = std::get_if<Statement>(&report.details)) {
        text += printable(outcome->text) + "\n";
    } else if (topology != nullptr && !topology->outcome.empty()) {
        text += printable(topology->outcome) + "\n";
    } else if (topology != nullptr && report.diagnosis.findings.empty()) {
        text += "No fault was seen on these paths. Only a transfer proves them: sudo peermem-check\n";
    }
    return text;
}

std::string to_text(const Report& report) {
    return paragraphs({details_text(report), to_text(report.diagnosis.findings), closing_text(report)});
}

}  // namespace peermem

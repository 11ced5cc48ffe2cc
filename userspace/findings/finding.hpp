#pragma once

#include <optional>
#include <string>
#include <vector>

#include "findings/id.hpp"
#include "findings/policy.hpp"
#include "findings/remedies.hpp"
#include "os/ranges.hpp"

namespace peermem {

// A part of the system that a finding concerns. A cause explains only the findings whose scope it covers.
struct Scope {
    enum class Kind {
        machine,
        all_gpus,
        all_adapters,
        // The name is a PCI address, an RDMA device, a kernel release, a module or its file, or a variable.
        pci_function,
        adapter,
        kernel,
        module,
        variable,
        // The name is the run's number in a log.
        logged_run,
        // The build of a program, in a log.
        build,
        // The network between the nodes of a cluster, which no machine's scope covers.
        fabric,
        // For a finding that explains no other, such as an error that a link has corrected.
        isolated,
    };

    Kind kind = Kind::machine;
    std::string name{};
    // Empty for this machine.
    std::string host{};

    [[nodiscard]] bool covers(const Scope& other) const {
        return kind == Kind::machine ? host == other.host && other.kind != Kind::fabric
                                     : kind != Kind::isolated && *this == other;
    }
    bool operator==(const Scope&) const = default;
};

using Scopes = std::vector<Scope>;

struct Finding {
    struct Name {
        Id id;
        std::string subject;

        bool operator==(const Name&) const = default;
    };

    Finding() = default;
    // With the catalogue's severity, summary and remedies, about this machine as a whole.
    Finding(Id finding_id, std::string finding_subject);

    // Replace the catalogue's text with more specific text.
    Finding& with_summary(std::string sentences);
    Finding& with_remedies(std::vector<Remedy> replacements);
    // Add to the existing text.
    Finding& with_note(std::string_view sentence);
    Finding& with_brief(std::string words);
    Finding& with_evidence(std::string line);
    Finding& with_evidence(const std::vector<std::string>& lines);
    // Narrows the scope to these parts of this machine.
    Finding& about(Scopes parts);
    Finding& about(Scope::Kind kind, std::string name = "");
    Finding& about_all_hosts();
    // The only way for a rule to change the severity.
    Finding& given(Circumstance circumstance, bool holds = true);
    // For a rule that has established the cause itself, or excluded one.
    Finding& ruling_out(Id cause);
    Finding& ruling_out_all_causes();

    [[nodiscard]] Name name() const { return {id, subject}; }
    [[nodiscard]] bool is_error() const { return severity == Severity::error; }
    [[nodiscard]] bool is_info() const { return severity == Severity::info; }
    [[nodiscard]] bool is_given(Circumstance circumstance) const { return contains(circumstances, circumstance); }
    [[nodiscard]] bool is_about(const Scope& part) const { return contains(scopes, part); }

    Id id{};
    Severity severity{};
    // Scripts match the subject with --ignore, so it must be as stable as the id.
    std::string subject;
    std::string summary;
    // An optional short form of the summary, for one-line reports.
    std::string brief;
    std::vector<std::string> evidence;
    std::vector<Remedy> remedies;
    // Empty if it concerns every machine of the run.
    Scopes scopes;
    // The other machines that have this finding, even where the subject only counts them.
    std::vector<std::string> hosts;
    std::vector<Circumstance> circumstances;
    std::vector<Id> ruled_out;
    // Orders findings of equal severity, before the catalogue's order. Only `explain` sets it.
    uint64_t precedence = 0;
    // The root cause, if this is only its effect.
    std::optional<Name> follows;
};

using Findings = std::vector<Finding>;

void append(Findings& findings, Findings more);
void append(Findings& findings, std::optional<Finding> finding);
Findings given(Circumstance circumstance, Findings findings, bool holds = true);
Findings about_kernel(const std::string& release, Findings findings);
// Rewords the findings' remedies for the system that they were found on.
Findings fit_to_system(const SystemKind& system, Findings findings);
// For findings about another machine.
Findings on_host(const std::string& host, Findings findings);
bool has_error(const Findings& findings);
bool has_id(const Findings& findings, Id id);

}  // namespace peermem

#include "cli/commands.hpp"
#include "logs/pasted.hpp"
#include "rules/capture.hpp"

namespace peermem {
namespace {

constexpr size_t largest_paste = size_t{64} << 20;

std::optional<LspciCapture> capture_in(const NamedText& file) {
    try {
        return parse_lspci(file.text);
    } catch (const Malformed& error) {
        throw Error(ExitCode::usage, file.name + " cannot be used: " + error.what(),
                    "give the unedited output of: sudo lspci -vvv");
    }
}

}  // namespace

Report explain_texts(const std::vector<NamedText>& files, const CheckOptions& options) {
    Topology topology{{}, options};
    Findings findings;
    bool recognised = false;
    for (const auto& file : files) {
        auto capture = capture_in(file);
        if (!capture) {
            continue;
        }
        Findings its = judge_capture(*capture, file.name, options);
        for (auto& finding : its) {
            if (files.size() > 1) {
                finding.evidence.push_back("in " + file.name);
            }
        }
        append(findings, std::move(its));
        recognised = true;
        if (capture->has_topology) {
            topology.machines.push_back({file.name, std::move(capture->machine)});
        }
    }
    if (!recognised) {
        throw Error(ExitCode::unproven, "nothing in the input was recognised", "give the output of: sudo lspci -vvv");
    }
    Judgement judgement = judge_without_transfer(std::move(findings), options.policy);
    if (topology.machines.empty() && judgement.verdict != Verdict::faulty) {
        judgement.exit_code = ExitCode::unproven;
    }
    return {std::move(judgement), std::move(topology)};
}

Report explain_command(const std::vector<std::string>& names, const CheckOptions& options, const Deadline& deadline) {
    std::vector<NamedText> files;
    files.reserve(names.size());
    for (const auto& name : names) {
        files.push_back({name, read_pasted(name, largest_paste, deadline)});
    }
    Report report = explain_texts(files, options);
    std::get<Topology>(report.details).with_tree = false;
    return report;
}

}  // namespace peermem

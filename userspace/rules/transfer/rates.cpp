#include <fmt/core.h>

#include "os/text.hpp"
#include "rules/rule.hpp"
#include "rules/transfer/rate_judgement.hpp"
#include "rules/transfer/transfers.hpp"
#include "topology/gb10.hpp"

namespace peermem {
namespace {

RateSample sample_of(const Snapshot& local, const Run& run, const TransferResult& result) {
    const auto mtu = result.wire ? std::optional(result.wire->mtu) : std::nullopt;
    // An end that could not use Data Direct has used the ordinary PCIe path.
    TransferSpec spec = result.spec;
    spec.local.data_direct = spec.local.data_direct && result.data_direct_problem.empty();
    RateSample sample{{limits_at(local, spec, mtu)}, result, result.step, run.plan.load_of(result.spec).time};
    if (const Snapshot* remote = run.remote_snapshot()) {
        TransferSpec there{spec.remote_end_path(), spec.remote.value(), spec.local};
        there.local.data_direct = there.local.data_direct && result.remote_data_direct_problem.empty();
        sample.ends.push_back(limits_at(*remote, there, mtu));
    }
    return sample;
}

std::string measured(const TransferResult& result) {
    return step_text(result) + ": " + rate_text(result.gbps());
}

Finding bandwidth_low(const TransferResult& result, const RateJudgement& wanted) {
    const TransferSpec& spec = result.spec;
    Finding finding = Finding(Id::bandwidth_low, subject_of(spec))
                          .with_evidence(measured(result))
                          .with_evidence(fmt::format("expected {}, limited by {}", rate_text(wanted.expected_gbps),
                                                     wanted.limited_by))
                          .about(scopes_of(spec));
    if (wanted.status == RateStatus::distant) {
        finding.with_note("That is normal where the GPU and the adapter share no PCIe switch.")
            .given(Circumstance::intended);
        return finding;
    }
    return judge_severity(finding, result.gbps(), wanted.expected_gbps, wanted.rejected_excuse);
}

std::optional<Finding> gb10_capped(const Snapshot& local, const Run& run, const TransferResult& result) {
    const Snapshot* remote = run.remote_snapshot();
    const bool remote_sends = remote != nullptr && result.step.direction == Direction::in;
    if (!(remote_sends ? *remote : local).platform.gb10 || !gb10::is_capped_rate(result.gbps())) {
        return std::nullopt;
    }
    return Finding(Id::gb10_nic_tx_capped, remote_sends ? run.remote.value().host + ":ConnectX-7" : "ConnectX-7")
        .with_evidence(measured(result))
        .with_remedies({{Actor::administrator, remote_sends ? "Reboot the remote machine with the cables attached"
                                                            : "Reboot this machine with the cables attached"}})
        .about(scopes_of(result.spec));
}

std::optional<Finding> rates_unequal(const TransferResult& result, const std::vector<TransferResult>& results) {
    // In a shorter run, a single retransmission timeout of half a second would distort the comparison.
    constexpr double min_compared_seconds = 0.4;
    Step back = result.step;
    back.direction = opposite(back.direction);
    const auto* other = find_first(results, [&](const auto& it) { return it.spec == result.spec && it.step == back; });
    if (!result.spec.remote || other == nullptr || other->seconds < min_compared_seconds ||
        other->gbps() < outlier_factor * result.gbps()) {
        return std::nullopt;
    }
    return Finding(Id::rates_unequal, subject_of(result.spec))
        .with_summary(result.step.direction == Direction::out
                          ? "This machine sends many times more slowly than it receives."
                          : "This machine receives many times more slowly than it sends.")
        .with_evidence(measured(result))
        .with_evidence(measured(*other))
        .about(scopes_of(result.spec));
}

}  // namespace

std::vector<RateJudgement> judge_transfers(const Snapshot& local, const Run& run) {
    const auto& results = run.transfers;
    std::map<std::tuple<size_t, Path, Allocation, Operation, Direction, uint32_t>, std::vector<size_t>> simultaneous;
    for (size_t i = 0; i < results.size(); ++i) {
        const auto& [spec, step] = std::tie(results[i].spec, results[i].step);
        // A quick proof measures nothing, however long a busy host makes it take.
        if (run.plan.load_of(spec).is_timed()) {
            simultaneous[{results[i].group, spec.path, spec.allocation, step.operation, step.direction, step.size}]
                .push_back(i);
        }
    }
    std::vector<RateJudgement> all(results.size());
    for (const auto& [kind, indexes] : simultaneous) {
        auto judgements = judge_rates(mapped(indexes, [&](size_t i) { return sample_of(local, run, results[i]); }));
        for (size_t i = 0; i < indexes.size(); ++i) {
            all[indexes[i]] = std::move(judgements[i]);
        }
    }
    return all;
}

Findings check_rates(const Facts& facts) {
    if (facts.run.kind != RunKind::measurement) {
        return {};
    }
    const Snapshot& local = facts.snapshot;
    const auto& results = facts.run.transfers;
    const auto judgements = judge_transfers(local, facts.run);
    Findings findings;
    for (size_t i = 0; i < results.size(); ++i) {
        const RateStatus status = judgements[i].status;
        if (status == RateStatus::low || status == RateStatus::distant) {
            findings.push_back(bandwidth_low(results[i], judgements[i]));
            append(findings, gb10_capped(local, facts.run, results[i]));
        } else if (status == RateStatus::no_ceiling) {
            append(findings, rates_unequal(results[i], results));
        }
    }
    return findings;
}

}  // namespace peermem

#include "rules/transfer/rate_judgement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "os/ranges.hpp"

namespace peermem {
namespace {

constexpr double max_pattern_share = 0.7;
constexpr double min_seconds = 0.1;
// Writing and reading at this rate takes 150 GB/s, about the limit of one socket with eight channels of DDR4.
constexpr double min_memory_bound_gbps = 600;

BufferPlace place_of(Path path) {
    return is_gpudirect(path) ? BufferPlace::gpu : (path == Path::host ? BufferPlace::host : BufferPlace::pinned_host);
}

bool has_ceiling(const RateSample& sample) {
    return sample.outcome.is_ok() &&
           std::ranges::none_of(sample.ends, [](const EndLimits& end) { return end.links.empty(); });
}

bool is_distant(const RateSample& sample) {
    return std::ranges::any_of(sample.ends, &EndLimits::is_distant);
}

// The load that simultaneous transfers put on each link, and on each machine's memory.
class Load {
public:
    explicit Load(const std::vector<RateSample>& samples) {
        for (const auto& sample : samples) {
            for (size_t end = 0; has_ceiling(sample) && end < sample.ends.size(); ++end) {
                memory_gbps_.at(end) += sample.ends[end].memory_crossings * sample.outcome.gbps();
                for (const auto& link : sample.ends[end].links) {
                    Use& use = uses_[{end, link.key}];
                    use = {use.transfers + 1, use.crossings + link.crossings,
                           use.gbps + link.crossings * sample.outcome.gbps()};
                }
            }
        }
    }

    [[nodiscard]] RateJudgement share_of(const RateSample& sample) const {
        RateJudgement judgement;
        for (size_t end = 0; has_ceiling(sample) && end < sample.ends.size(); ++end) {
            for (const auto& link : sample.ends[end].links) {
                const Use& use = uses_.at({end, link.key});
                if (const double share = link.gbps / use.crossings;
                    judgement.expected_gbps == 0 || share < judgement.expected_gbps) {
                    judgement.expected_gbps = share;
                    judgement.limited_by = link.name + (end > 0 ? " of the remote machine" : "") +
                                           (use.transfers > 1 ? fmt::format(", shared by {}", use.transfers) : "") +
                                           (link.crossings > 1 ? ", crossed twice" : "");
                }
            }
        }
        return judgement;
    }

    // True if a link of this transfer is saturated, by this transfer or by others that share the link.
    [[nodiscard]] bool fills_a_link(const RateSample& sample) const {
        for (size_t end = 0; end < sample.ends.size(); ++end) {
            for (const auto& link : sample.ends[end].links) {
                if (uses_.at({end, link.key}).gbps >= min_healthy_share * link.gbps) {
                    return true;
                }
            }
        }
        return false;
    }

    [[nodiscard]] bool may_fill_host_memory() const { return std::ranges::max(memory_gbps_) >= min_memory_bound_gbps; }

private:
    struct Use {
        unsigned transfers = 0;
        unsigned crossings = 0;
        double gbps = 0;
    };

    std::map<std::pair<size_t, std::string>, Use> uses_;
    std::array<double, 2> memory_gbps_{};
};

// Returns the reason if the user's options may have limited the rate.
std::optional<RateStatus> limit_of_the_options(const RateSample& sample) {
    const auto& [ends, outcome, step, planned_time] = sample;
    if (step.size < Step().size) {
        return RateStatus::small_messages;
    }
    // A short run that a busy host has stretched says no more about the link.
    if (std::min(outcome.seconds, planned_time.count()) < min_seconds) {
        return RateStatus::short_run;
    }
    const auto streams = outcome.streams;
    const bool leaves_a_member_idle =
        std::ranges::any_of(ends, [&](const EndLimits& end) { return streams < end.min_streams; });
    return leaves_a_member_idle && !outcome.lacks_cpus ? std::optional(RateStatus::few_queues) : std::nullopt;
}

// Returns the reason if something on a sound machine may have limited the rate.
std::optional<RateStatus> limit_of_the_machine(const RateSample& sample, const Load& load, double share_reached,
                                               double best_share_reached) {
    if (sample.outcome.lacks_cpus) {
        return RateStatus::few_cpus;
    }
    if (sample.outcome.pattern_share > max_pattern_share) {
        return RateStatus::verification;
    }
    if (!has_ceiling(sample)) {
        return RateStatus::no_ceiling;
    }
    // Distance and host memory slow comparable rails alike, so they cannot explain one that is far slower.
    if (share_reached < min_working_share * best_share_reached) {
        return std::nullopt;
    }
    if (is_distant(sample)) {
        return RateStatus::distant;
    }
    return load.may_fill_host_memory() ? std::optional(RateStatus::host_memory) : std::nullopt;
}

void set_status(RateJudgement& judgement, const RateSample& sample, const Load& load, double share_reached,
                double best_share_reached) {
    if (!sample.outcome.is_ok() || sample.step.latency) {
        return;
    }
    if (has_ceiling(sample) && (share_reached >= min_healthy_share || load.fills_a_link(sample))) {
        judgement.status = RateStatus::met;
    } else if (const auto limit = limit_of_the_options(sample)) {
        judgement.status = *limit;
    } else if (const auto excuse = limit_of_the_machine(sample, load, share_reached, best_share_reached);
               excuse && (!has_ceiling(sample) || share_reached >= min_excusable_share)) {
        judgement.status = *excuse;
    } else {
        judgement.status = RateStatus::low;
        judgement.rejected_excuse = excuse;
    }
}

}  // namespace

std::string_view why_not_judged(RateStatus status) {
    switch (status) {
    case RateStatus::distant:
        return "the GPU and the adapter share no PCIe switch";
    case RateStatus::small_messages:
        return "messages under 64 KiB are too small to saturate a link";
    case RateStatus::short_run:
        return "it ran for less than 0.1 s";
    case RateStatus::verification:
        return "data verification was the bottleneck";
    case RateStatus::few_cpus:
        return "this process's CPU affinity or cgroup quota allows too few CPUs";
    case RateStatus::few_queues:
        return "there were fewer queues than the bond has members";
    case RateStatus::host_memory:
        return "all rails together may have saturated the host's memory bandwidth";
    case RateStatus::no_ceiling:
        return "the device is emulated in software, or its port's rate is unknown";
    default:
        return "";
    }
}

Finding& judge_severity(Finding& finding, double gbps, double expected_gbps,
                        std::optional<RateStatus> rejected_excuse) {
    if (rejected_excuse) {
        finding.with_summary(
            fmt::format("The measured bandwidth is under a tenth of what the links allow, perhaps because {}.",
                        why_not_judged(*rejected_excuse)));
    }
    if (rejected_excuse == RateStatus::few_cpus) {
        finding.remedies.insert(
            finding.remedies.begin(),
            {Actor::user, "Repeat the test with more CPUs: give srun --exclusive, or mpirun --bind-to none"});
    }
    return finding.given(Circumstance::far_too_slow, gbps < min_working_share * expected_gbps);
}

Examined examined_rate(const std::string& rail, const std::vector<RateStatus>& statuses) {
    const bool is_judged = std::ranges::all_of(statuses, [](RateStatus it) { return why_not_judged(it).empty(); });
    return is_judged ? Examined::checked(Examined::Kind::rate, rail)
                     : Examined::omitted(Examined::Kind::rate, rail, Omission::rate_not_judged);
}

EndLimits limits_at(const Snapshot& snapshot, const TransferSpec& spec, std::optional<uint16_t> mtu) {
    const auto& ports = snapshot.ports.items;
    const auto& gpus = snapshot.gpus.items;
    const auto port = std::ranges::find(ports, spec.local.label(), &Port::label);
    const auto gpu = std::ranges::find_if(gpus, [&](const Gpu& it) { return it.address == spec.local.gpu; });
    if (port == ports.end()) {
        return {};
    }
    Nic nic = nic_of(snapshot, *port);
    nic.port.value().mtu = mtu.value_or(port->mtu);
    if (!spec.wants_data_direct()) {
        nic.data_direct.clear();
    }
    const BufferPlace other_end = spec.stays_on_the_gpu ? BufferPlace::gpu : BufferPlace::host;
    return limits_at(snapshot, make_pair_of(snapshot, gpu != gpus.end() ? *gpu : Gpu(), std::move(nic)),
                     place_of(spec.path), spec.remote ? std::nullopt : std::optional(other_end));
}

std::vector<RateJudgement> judge_rates(const std::vector<RateSample>& samples) {
    const Load load(samples);
    std::vector<RateJudgement> judgements;
    std::vector<double> reached;
    for (const auto& sample : samples) {
        const double expected = judgements.emplace_back(load.share_of(sample)).expected_gbps;
        reached.push_back(expected > 0 ? sample.outcome.gbps() / expected : 0);
    }
    for (size_t i = 0; i < samples.size(); ++i) {
        double best_of_peers = 0;
        for (size_t peer = 0; peer < samples.size(); ++peer) {
            best_of_peers =
                std::max(best_of_peers, is_distant(samples[peer]) == is_distant(samples[i]) ? reached[peer] : 0);
        }
        set_status(judgements[i], samples[i], load, reached[i], best_of_peers);
    }
    return judgements;
}

std::vector<double> fair_shares(const std::vector<EndLimits>& rails) {
    const auto samples = mapped(rails, [](const EndLimits& rail) { return RateSample{{rail}, {Status::ok}, {}}; });
    return mapped(judge_rates(samples), &RateJudgement::expected_gbps);
}

}  // namespace peermem

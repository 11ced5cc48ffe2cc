#include "findings/causes.hpp"

#include <algorithm>

namespace peermem {
namespace {

struct Consequence {
    Id cause;
    Id effect;
};

constexpr std::array consequences{
    Consequence{Id::acs_redirect, Id::p2p_path_blocked},
    Consequence{Id::iommu_translating, Id::p2p_path_blocked},
    Consequence{Id::peer_unreachable, Id::path_unproven},
    Consequence{Id::link_errors, Id::roce_unreachable},
    Consequence{Id::gb10_nic_tx_capped, Id::bandwidth_low},
    Consequence{Id::pcie_link_downtrained, Id::bandwidth_low},
    Consequence{Id::acs_redirect, Id::bandwidth_low},
    Consequence{Id::hca_selection_wrong, Id::nccl_socket_fallback},
    Consequence{Id::mtu_mismatch, Id::mtu_small},
    Consequence{Id::nic_mkeys_exhausted, Id::adapter_failed},
    Consequence{Id::duplicate_symbol, Id::peermem_not_loaded},
    Consequence{Id::no_gpu, Id::hardware_missing},
    Consequence{Id::no_rdma_device, Id::hardware_missing},
    Consequence{Id::rdma_device_inaccessible, Id::hardware_missing},
    Consequence{Id::port_down, Id::hardware_missing},
    Consequence{Id::verbs_provider_missing, Id::hardware_missing},
};

bool explains(const Finding& cause, const Finding& effect) {
    const auto& these = cause.devices;
    const auto& matching = effect.devices;
    return cause.severity != Severity::info && effect.severity != Severity::info && !cause.follows &&
           (these.empty() ||
            std::find_first_of(these.begin(), these.end(), matching.begin(), matching.end()) != these.end());
}

bool has_effects(const Finding& cause, const Findings& findings) {
    return std::any_of(consequences.begin(), consequences.end(),
                       [&](const auto& row) { return row.effect == cause.id; }) &&
           std::any_of(findings.begin(), findings.end(), [&](const Finding& other) {
               return other.follows && other.follows->id == cause.id && other.follows->subject == cause.subject;
           });
}

// The first cause in the table wins, and of several findings with its id the first.
Finding* cause_of(const Finding& effect, Findings& findings) {
    for (const auto& [cause, effect_id] : consequences) {
        for (size_t i = 0; effect_id == effect.id && i < findings.size(); ++i) {
            if (findings[i].id == cause && explains(findings[i], effect)) {
                return &findings[i];
            }
        }
    }
    return nullptr;
}

}  // namespace

void fold_by_cause(Findings& findings) {
    order_by_cause(findings);
    for (auto& effect : findings) {
        if (auto* cause = effect.follows || has_effects(effect, findings) ? nullptr : cause_of(effect, findings)) {
            cause->severity = std::min(cause->severity, effect.severity);
            effect.follows = {cause->id, cause->subject};
        }
    }
    order_by_cause(findings);

    const auto first_effect = std::stable_partition(findings.begin(), findings.end(),
                                                    [](const Finding& finding) { return !finding.follows; });
    Findings effects(first_effect, findings.end());
    Findings folded;
    for (auto cause = findings.begin(); cause != first_effect; ++cause) {
        folded.push_back(*cause);
        const auto is_its = [name = Finding::Name{cause->id, cause->subject}](const Finding& effect) {
            return effect.follows == name;
        };
        std::copy_if(effects.begin(), effects.end(), std::back_inserter(folded), is_its);
        std::erase_if(effects, is_its);
    }
    findings = std::move(folded);
}

}  // namespace peermem

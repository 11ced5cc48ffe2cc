#pragma once

// The releases of NCCL that have known bugs, for the check, `nccl` and `explain`.

#include "findings/finding.hpp"
#include "machine/snapshot.hpp"

namespace peermem {

struct NcclBug {
    enum class Processor { any, arm };
    enum class Symptom { hang, wrong_data };
    // A rare bug needs a very large job, or a feature that few programs use.
    enum class Frequency { common, rare };

    std::string_view first_release;
    std::string_view fixed_in;
    Processor processor;
    Symptom symptom;
    Frequency frequency;
    // Completes a sentence that starts with the release, as in "NCCL 2.28.9".
    const char* effect;
    // The function in which an affected rank stops, or empty.
    std::string_view function{};
    // As in NAME=VALUE, or empty.
    std::string_view workaround{};

    [[nodiscard]] bool stops_in(std::string_view frame) const {
        return !function.empty() && frame.starts_with(function);
    }
};

bool has_arm_processor(const Snapshot& snapshot);
// The bugs of a release such as 2.28.9, the most serious first.
std::vector<NcclBug> nccl_bugs_of(std::string_view release, bool is_arm);
// The most serious bug that stops a rank in the function that `frame` starts with, or null.
const NcclBug* nccl_bug_in(std::string_view frame);
// Its remedy names the first release that has none of the known bugs.
Finding nccl_bug_finding(const NcclBug& bug, const std::string& release, bool is_arm);
// The finding for the release's most serious bug, if it has any.
std::optional<Finding> check_nccl_release(const std::string& release, bool is_arm);

}  // namespace peermem

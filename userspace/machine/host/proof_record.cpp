#include "machine/host/proof_record.hpp"

#include <algorithm>

#include "machine/snapshot_fields.hpp"
#include "os/ranges.hpp"

namespace peermem {
namespace {

constexpr unsigned format_version = 1;
constexpr size_t max_record_bytes = size_t{4} << 20;

}  // namespace

bool ProofUpdate::settles(const ProofSubject& subject) const {
    return contains(passed, subject) ||
           std::ranges::any_of(failed, [&](const auto& failure) { return failure.subject == subject; });
}

fs::path proof_record_file(const fs::path& root) {
    return root / "var/lib/peermem/failed-proofs";
}

ProofRecord read_proof_record(const fs::path& root) {
    if (!path_exists(proof_record_file(root))) {
        return {};
    }
    try {
        const auto record = json::parse(read_file(proof_record_file(root), max_record_bytes));
        if (json::get<unsigned>(record, "version") != format_version) {
            throw Malformed("it was written by a newer peermem-check");
        }
        return {json::get<std::vector<FailedProof>>(record, "failures"), ""};
    } catch (const std::runtime_error& error) {
        return {{}, error.what()};
    }
}

std::string proof_record_text(const std::vector<FailedProof>& failures) {
    return json::dump({{"version", format_version}, {"failures", json::write(failures)}}, 2);
}

}  // namespace peermem

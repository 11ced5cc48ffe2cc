#pragma once

// The proofs that failed on this machine and have not passed since.

#include "machine/pci/pci.hpp"
#include "os/files.hpp"

namespace peermem {

// Names are kept as text, so that a record with a later release's paths and findings still opens.
struct ProofSubject {
    // Absent for host memory.
    std::optional<PciAddress> gpu;
    std::string nic;
    std::string path;

    bool operator==(const ProofSubject&) const = default;
};

struct FailedProof {
    ProofSubject subject;
    // The id of the finding.
    std::string cause;
    std::string detail;
    // In seconds since 1970.
    uint64_t time = 0;
};

struct ProofRecord {
    std::vector<FailedProof> failures;
    // Why the file, which only exists after a failure, cannot be read.
    std::string problem;
};

// What one run changes.
struct ProofUpdate {
    std::vector<ProofSubject> passed;
    std::vector<FailedProof> failed;
    // Absent to leave it as it is.
    std::optional<bool> hold;

    [[nodiscard]] bool empty() const { return passed.empty() && failed.empty() && !hold; }
    // Whether it passes or fails this subject.
    [[nodiscard]] bool settles(const ProofSubject& subject) const;
};

fs::path proof_record_file(const fs::path& root);
ProofRecord read_proof_record(const fs::path& root);
std::string proof_record_text(const std::vector<FailedProof>& failures);

}  // namespace peermem

#pragma once

// The proofs that failed on this machine and have not passed since.

#include <sys/stat.h>

#include "machine/pci/pci.hpp"
#include "os/files.hpp"

namespace peermem {

// Sets the umask, so that an unprivileged check can read the files that root writes.
class PublicFiles : Immovable {
public:
    ~PublicFiles() { umask(before_); }

private:
    mode_t before_ = umask(022);
};

// What the administrator has chosen, and what an earlier check has left for the next boot.

struct Settings {
    // Load our module even where the vendor's would work.
    bool prefer_ours = false;
    // A proof of the peer-memory path failed or did not finish, and none has passed since.
    bool on_hold = false;
    // Describes the first invalid line of /etc/peermem.conf. It only fails commands that need the setting.
    std::string problem{};
};

Settings read_settings(const fs::path& root);

fs::path hold_file(const fs::path& root);

// Names are stored as text, so that a record with a newer release's paths and findings can still be read.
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
    // The error, if the file exists but cannot be read. The file exists only after a failed proof.
    std::string problem;
};

struct ProofUpdate {
    std::vector<ProofSubject> passed;
    std::vector<FailedProof> failed;
    // Whether to set or clear the hold. Absent to leave it unchanged.
    std::optional<bool> hold;

    [[nodiscard]] bool empty() const { return passed.empty() && failed.empty() && !hold; }
    // Whether this update records a pass or a failure for the subject.
    [[nodiscard]] bool settles(const ProofSubject& subject) const;
};

fs::path proof_record_file(const fs::path& root);
ProofRecord read_proof_record(const fs::path& root);

// Durably writes the record of failed proofs and the hold file. While the hold is set, our module is loaded only on
// explicit request. Returns the error, or an empty string.
std::string store_proofs(const fs::path& root, const ProofUpdate& update);

}  // namespace peermem

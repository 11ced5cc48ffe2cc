#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "os/deadline.hpp"

namespace peermem {

// Some rank died, or did not arrive in time.
class RankLost : public std::runtime_error {
    using std::runtime_error::runtime_error;
};

// The other ranks that mpirun or srun started, reached through PMIx. Every call ends by the deadline.
class Launcher {
public:
    // Throws Error outside a launcher.
    explicit Launcher(const Deadline& deadline);

    [[nodiscard]] uint32_t rank() const;
    [[nodiscard]] uint32_t size() const;
    // Only that one has anything to test.
    [[nodiscard]] bool is_first_on_its_machine() const;

    // Publishes `mine`, waits for all, and returns what `ranks` have published. Throws RankLost.
    std::vector<std::string> exchange(const std::string& mine, const std::vector<uint32_t>& ranks);
    void leave();

private:
    struct State;

    // Shared with a call that was given up.
    std::shared_ptr<State> state_;
    Deadline deadline_;
    unsigned exchanges_ = 0;
};

}  // namespace peermem

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "os/deadline.hpp"
#include "os/error.hpp"
#include "os/handle.hpp"

namespace peermem {

class Heartbeats;

inline constexpr const char* srun_command_line =
    "srun --mpi=pmix --nodes=16 --ntasks-per-node=1 --exclusive peermem-check cluster";

struct RankOnHost {
    uint32_t rank = 0;
    std::string host;
};

// Some rank died, stopped answering, or did not arrive although it had ample time.
class RankLost : public std::runtime_error {
public:
    explicit RankLost(const std::string& cause, std::vector<RankOnHost> ranks = {})
        : std::runtime_error(cause), ranks_(std::move(ranks)) {}

    // Empty if it is not known which.
    [[nodiscard]] const std::vector<RankOnHost>& ranks() const { return ranks_; }

private:
    std::vector<RankOnHost> ranks_;
};

// The deadline came before the others could be expected to arrive.
class OutOfTime : public std::runtime_error {
    using std::runtime_error::runtime_error;
};

// Ends a rank with a message on standard error alone, because another rank writes the report.
class ReportedElsewhere : public Error {
public:
    ReportedElsewhere(ExitCode code, const std::string& cause)
        : Error(code, cause, "see the report, which another rank writes") {}
};

// How ranks talk. All of them make the same calls of publish(), in the same order. Every call ends by
// the deadline, and may throw RankLost and OutOfTime.
class Exchange : Immovable {
public:
    // Counts the calls of publish().
    enum class Topic : unsigned {};

    virtual ~Exchange() = default;

    [[nodiscard]] virtual uint32_t rank() const = 0;
    [[nodiscard]] virtual uint32_t size() const = 0;

    // Waits until all have published. A rank that has nothing to say gives an empty text.
    virtual Topic publish(const std::string& text) = 0;
    // This can be a request to the node of that rank, so only rank 0 reads what all have published.
    virtual std::string read(Topic topic, uint32_t rank) = 0;
};

// The other ranks that mpirun or srun started, reached through PMIx.
class Launcher : public Exchange {
public:
    // A rank counts as lost once its heartbeats have stopped, or if at the deadline it has been awaited for
    // `rank_timeout`. Throws Error outside a launcher.
    Launcher(const Deadline& deadline, Deadline::Clock::duration rank_timeout);
    ~Launcher() override;

    // Every rank calls this first. Throws Malformed if a rank has another build.
    void start_heartbeats(const std::string& host);

    [[nodiscard]] uint32_t rank() const override;
    [[nodiscard]] uint32_t size() const override;
    // Only a machine's first rank runs tests.
    [[nodiscard]] bool is_first_on_its_machine() const;

    Topic publish(const std::string& text) override;
    std::string read(Topic topic, uint32_t rank) override;
    void leave();
    // Decides which rank reports a run that has ended early: rank 0, or its deputy if rank 0 is lost. That rank gets
    // the loss as far as it is known. The others get nothing, and only after the report has had time to be written,
    // because a launcher ends all ranks when one fails.
    std::optional<RankLost> claim_report(const RankLost& cause);

private:
    struct State;

    void fence(const std::string& key, const std::string& text, bool collects);
    [[nodiscard]] RankLost loss_of(const std::vector<uint32_t>& ranks, const std::string& what) const;
    void check_heartbeats() const;
    [[nodiscard]] RankLost loss_at_deadline() const;
    template <class Call>
    auto bounded(Call call);

    // Shared with a call that was given up.
    std::shared_ptr<State> state_;
    Deadline deadline_;
    Deadline::Clock::duration rank_timeout_;
    unsigned topics_ = 0;
    uint32_t fences_ = 0;
    std::unique_ptr<Heartbeats> heartbeats_;
    // Of the ranks that this one watches.
    std::vector<std::string> hosts_;
    uint32_t deputy_ = 0;
};

// True if a launcher has started this process as a rank other than 0.
bool is_other_rank();

}  // namespace peermem

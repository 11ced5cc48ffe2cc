#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>

#include "os/deadline.hpp"
#include "os/handle.hpp"

namespace peermem {

// Some rank died, or did not arrive although it had ample time.
class RankLost : public std::runtime_error {
    using std::runtime_error::runtime_error;
};

// The deadline came before the others could be expected to arrive.
class OutOfTime : public std::runtime_error {
    using std::runtime_error::runtime_error;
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
    // A rank counts as lost if at the deadline it has been awaited for `rank_timeout`. Throws Error outside a launcher.
    Launcher(const Deadline& deadline, Deadline::Clock::duration rank_timeout);

    [[nodiscard]] uint32_t rank() const override;
    [[nodiscard]] uint32_t size() const override;
    // Only a machine's first rank runs tests.
    [[nodiscard]] bool is_first_on_its_machine() const;

    Topic publish(const std::string& text) override;
    std::string read(Topic topic, uint32_t rank) override;
    void leave();

private:
    void barrier();
    struct State;

    template <class Call>
    auto bounded(Call call);

    // Shared with a call that was given up.
    std::shared_ptr<State> state_;
    Deadline deadline_;
    Deadline::Clock::duration rank_timeout_;
    unsigned topics_ = 0;
};

}  // namespace peermem

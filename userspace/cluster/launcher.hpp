#pragma once

#include <memory>

#include "cluster/exchange.hpp"
#include "os/deadline.hpp"

namespace peermem {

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

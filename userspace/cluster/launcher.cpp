#include "cluster/launcher.hpp"

#include <cstdlib>
#include <future>
#include <thread>

#include "cluster/pmix_abi.hpp"
#include "findings/remedies.hpp"
#include "os/deadline.hpp"
#include "os/error.hpp"
#include "os/handle.hpp"

namespace peermem {
namespace {

std::string how_to_start() {
    return std::string("start it with: ") + cluster_command_line +
           ", or with: srun --mpi=pmix --nodes=N --ntasks-per-node=1 peermem-check cluster";
}

std::string key_of(Exchange::Topic topic) {
    return "peermem." + std::to_string(static_cast<unsigned>(topic));
}

void free_value(pmix::Value* value) {
    if (value->type == pmix::Type::bytes) {
        free(value->bytes.start);
    }
    free(value);
}

}  // namespace

struct Launcher::State {
    // Its plug-ins look for its symbols in the global scope.
    Library library{"libpmix.so.2", RTLD_GLOBAL};
    pmix::Process self;
    uint32_t size = 0;
    uint16_t local_rank = 0;

    template <class Function, class... Arguments>
    void call(const char* name, Arguments... arguments) const {
        auto* function = library.find<Function>(name);
        auto* describe = library.find<pmix::ErrorText>("PMIx_Error_string");
        if (function == nullptr || describe == nullptr) {
            throw RankLost(std::string("libpmix has no ") + name);
        }
        if (const int status = function(arguments...); status != pmix::success) {
            throw RankLost(std::string(name) + ": " + describe(status));
        }
    }

    [[nodiscard]] Handle<pmix::Value, free_value> get(uint32_t rank, const char* key, pmix::Type type) const {
        const pmix::Process process{self.job, rank};
        pmix::Value* found = nullptr;
        call<pmix::Get>("PMIx_Get", &process, key, nullptr, size_t{0}, &found);
        Handle<pmix::Value, free_value> value(found);
        if (!value || value->type != type) {
            throw RankLost(std::string("PMIx gave a value of another type for ") + key);
        }
        return value;
    }

    void join() {
        call<pmix::Init>("PMIx_Init", &self, nullptr, size_t{0});
        size = get(pmix::every_rank, pmix::job_size_key, pmix::Type::uint32)->uint32;
        local_rank = get(self.rank, pmix::local_rank_key, pmix::Type::uint16)->uint16;
    }

    void put(const std::string& key, std::string text) const {
        pmix::Value value;
        value.type = pmix::Type::bytes;
        value.bytes = {text.data(), text.size()};
        call<pmix::Put>("PMIx_Put", pmix::global_scope, key.c_str(), &value);
        call<pmix::Commit>("PMIx_Commit");
    }

    // Older releases of PMIx do not fetch a key that is newer than their copy of a rank's data, hence `collects`.
    void fence(bool collects) const {
        pmix::Info collect;
        std::string_view(pmix::collect_key).copy(collect.key.data(), collect.key.size() - 1);
        collect.value.type = pmix::Type::flag;
        collect.value.flag = collects;
        const pmix::Process everyone{self.job, pmix::every_rank};
        call<pmix::Fence>("PMIx_Fence", &everyone, size_t{1}, &collect, size_t{1});
    }
};

// PMIx has a timeout of its own, but not every launcher honours it.
template <class Call>
auto Launcher::bounded(Call call) {
    std::packaged_task<decltype(call())()> task(std::move(call));
    auto result = task.get_future();
    std::thread(std::move(task)).detach();
    Watchdog waited(rank_timeout_);
    while (result.wait_for(deadline_.at_most(std::chrono::seconds(1)).remaining()) != std::future_status::ready) {
        const bool waited_long_enough = waited.expired();
        if (deadline_.expired() && waited_long_enough) {
            throw RankLost("not all ranks arrived before the deadline");
        }
        if (deadline_.expired()) {
            throw OutOfTime("the time ran out while the ranks were still running");
        }
    }
    return result.get();
}

Launcher::Launcher(const Deadline& deadline, Deadline::Clock::duration rank_timeout)
    : deadline_(deadline), rank_timeout_(rank_timeout) {
    if (getenv("PMIX_RANK") == nullptr) {
        throw Error(ExitCode::usage, "cluster was not started by a launcher that supports PMIx", how_to_start());
    }
    state_ = std::make_shared<State>();
    if (!state_->library.problem().empty()) {
        throw Error(ExitCode::unproven, state_->library.problem(),
                    "install libpmix2, or put the launcher's own on LD_LIBRARY_PATH");
    }
    try {
        bounded([state = state_] { state->join(); });
    } catch (const std::runtime_error& lost) {
        throw Error(ExitCode::unproven, std::string("the launcher could not be reached: ") + lost.what(),
                    how_to_start());
    }
}

uint32_t Launcher::rank() const {
    return state_->self.rank;
}

uint32_t Launcher::size() const {
    return state_->size;
}

bool Launcher::is_first_on_its_machine() const {
    return state_->local_rank == 0;
}

Exchange::Topic Launcher::publish(const std::string& text) {
    const Topic topic{topics_++};
    bounded([state = state_, topic, text] {
        if (!text.empty()) {
            state->put(key_of(topic), text);
        }
        state->fence(true);
    });
    return topic;
}

std::string Launcher::read(Topic topic, uint32_t rank) {
    return bounded([state = state_, topic, rank] {
        const auto value = state->get(rank, key_of(topic).c_str(), pmix::Type::bytes);
        return std::string(value->bytes.start, value->bytes.size);
    });
}

void Launcher::barrier() {
    bounded([state = state_] { state->fence(false); });
}

void Launcher::leave() {
    // PMIx 5 asks the owner's node for a value even after a fence has collected it, and waits forever if the owner
    // has left. So nobody leaves until all have read what they need.
    barrier();
    bounded([state = state_] { state->call<pmix::Finalize>("PMIx_Finalize", nullptr, size_t{0}); });
}

}  // namespace peermem

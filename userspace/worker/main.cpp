// The worker: makes every CUDA and verbs call, so that a wedged driver cannot hang the tool.
// It may be started from another machine, and trusts nothing that it is told.

#include <cstdlib>
#include <set>

#include "machine/net/port_counters.hpp"
#include "os/resources.hpp"
#include "transfer/proof_store.hpp"
#include "worker/channel.hpp"
#include "worker/cuda/enumerate_gpus.hpp"
#include "worker/endpoint.hpp"
#include "worker/failure.hpp"

namespace peermem {
namespace {

using namespace std::chrono_literals;

Finished succeeded(uint32_t end, Stage stage) {
    return {end, {Status::ok, stage}};
}

Finished failed(uint32_t end, const Failure& failure, Stage stage) {
    Finished finished{end, {}};
    failure.enter_into(finished.outcome, stage);
    return finished;
}

class Server {
public:
    explicit Server(Channel& channel) : channel_(channel) {}

    void operator()(const AskPorts& /*request*/) { channel_.say(survey_ports()); }
    void operator()(const AskGpus& request) { channel_.say(survey_gpus(request.count_users)); }
    void operator()(const AskCounters& request) {
        channel_.say(Counters{read_error_counters("/", request.port.nic, request.port.port)});
    }
    void operator()(const Remember& request) { channel_.say(Remembered{store_proofs("/", request.update)}); }
    // The channel deals with it.
    void operator()(const Abandon& /*request*/) {}

    void operator()(const Open& request) {
        ends_.clear();
        for (const auto& spec : request.ends) {
            const auto number = static_cast<uint32_t>(ends_.size());
            auto& end = ends_.emplace_back();
            Stage stage = Stage::not_started;
            try {
                end = std::make_unique<End>(spec, request.ends.size(), [&](Stage next) {
                    stage = next;
                    channel_.say(Reached{number, stage});
                });
                channel_.say(Finished{number, {Status::ok, stage}, end->card()});
            } catch (const Failure& failure) {
                channel_.say(failed(number, failure, stage));
            }
        }
    }

    void operator()(const Connect& request) {
        for (const auto& [number, far, route] : request.entries) {
            try {
                end_at(number).connect(far, route);
                channel_.say(succeeded(number, Stage::route));
            } catch (const Failure& failure) {
                channel_.say(failed(number, failure, Stage::route));
            }
        }
    }

    void operator()(const Measure& request) {
        std::set<uint32_t> running;
        for (const auto& task : request.tasks) {
            End& end = end_at(task.end);
            if (running.contains(task.end)) {
                die("a request names one end twice");
            }
            try {
                end.start(task, channel_.signals_of(task.end), [this] { wake(); });
                running.insert(task.end);
            } catch (const Failure& failure) {
                channel_.say(failed(task.end, failure, Stage::not_started));
            }
        }
        while (!running.empty()) {
            std::unique_lock held(lock_);
            const bool has_news = changed_.wait_for(held, 1s, [&] { return std::exchange(woken_, false); });
            held.unlock();
            std::erase_if(running, [&](uint32_t number) { return report(number, !has_news); });
        }
    }

    void operator()(const Close& /*request*/) {
        for (uint32_t number = 0; number < ends_.size(); ++number) {
            // The first release takes "ok" from an end that never opened for nonsense.
            const Status status = ends_[number] ? Status::ok : Status::unavailable;
            ends_[number].reset();
            channel_.say(Finished{number, {status, Stage::release}});
        }
        ends_.clear();
    }

private:
    End& end_at(uint32_t number) {
        if (number >= ends_.size() || !ends_[number]) {
            die("a request names an end that is not open");
        }
        return *ends_[number];
    }

    void wake() {
        const std::lock_guard held(lock_);
        woken_ = true;
        changed_.notify_one();
    }

    bool report(uint32_t number, bool with_progress) {
        End& end = *ends_[number];
        if (end.is_done()) {
            channel_.say(Finished{number, end.finish()});
            return true;
        }
        if (with_progress) {
            channel_.say(Reached{number, end.stage(), end.bytes_so_far()});
        }
        return false;
    }

    Channel& channel_;
    std::mutex lock_;
    std::condition_variable changed_;
    bool woken_ = false;
    std::vector<std::unique_ptr<End>> ends_;
};

}  // namespace
}  // namespace peermem

int main(int argc, char** /*argv*/) {
    using namespace peermem;
    if (argc > 1) {
        die("only peermem-check starts this program; give --agent the path of peermem-check");
    }
    // Otherwise libmlx5 copies small messages out of the completion with the CPU, which cannot reach GPU memory.
    setenv("MLX5_SCATTER_TO_CQE", "0", 1);
    raise_open_files_limit();
    // Outside the block, since destroying it waits for threads that a driver may hold.
    std::optional<Server> server;
    try {
        Channel& channel = Channel::open();
        server.emplace(channel);
        while (const auto request = channel.next()) {
            std::visit(*server, *request);
        }
    } catch (const std::bad_alloc&) {
        die("out of memory", out_of_resources_status);
    } catch (const std::system_error& error) {
        if (error.code() == std::errc::resource_unavailable_try_again) {
            die("no further thread may be started; see ulimit -u and -v", out_of_resources_status);
        }
        die(error.what());
    } catch (const std::exception& error) {
        die(error.what());
    }
}

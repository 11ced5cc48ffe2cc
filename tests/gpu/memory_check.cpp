// Runs the worker's CUDA code on a real GPU, which needs no RDMA adapter. See `make test-gpu`.

#include <fmt/core.h>

#include <vector>

#include "os/child.hpp"
#include "os/files.hpp"
#include "transfer/pattern.hpp"
#include "transfer/worker/cuda.hpp"
#include "transfer/worker/gpu_survey.hpp"
#include "transfer/worker/memory.hpp"

using namespace peermem;

namespace {

void expect(bool holds, const std::string& what) {
    if (!holds) {
        throw std::runtime_error(what);
    }
    fmt::print("ok: {}\n", what);
}

void round_trip(Path path, const Gpu& gpu) {
    std::vector<uint8_t> stored((size_t{3} << 20) + 5);
    std::vector<uint8_t> loaded(stored.size());
    fill_pattern(stored, fresh_seed());
    const auto memory = allocate_memory(path, gpu.address, stored.size());
    memory->store(stored);
    if (path == Path::pinned_host) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        auto* as_the_adapter_sees_it = reinterpret_cast<uint8_t*>(memory->address());
        expect(!compare(stored, {as_the_adapter_sees_it, stored.size()}), "the GPU writes pinned host memory");
        stored.back() = ++as_the_adapter_sees_it[stored.size() - 1];
    }
    memory->load(loaded);
    expect(!compare(stored, loaded), fmt::format("{} memory of {} keeps its bytes", name_of(path), gpu.address.text()));
}

void check(bool as_other_process) {
    const auto survey = survey_gpus(true);
    expect(!survey.items.empty(), "CUDA sees a GPU " + survey.problem);
    const Gpu& first = survey.items[0];
    expect((first.other_users > 0) == as_other_process, as_other_process ? "the GPU is busy" : "the GPU is idle");
    if (as_other_process) {
        return;
    }
    for (const auto& gpu : survey.items) {
        round_trip(Path::peer_memory, gpu);
        round_trip(Path::pinned_host, gpu);
    }
    const cuda::CurrentGpu in_use(first.address);
    Child other([self = own_executable()] { return exec_program({self, "other"}); });
    const auto ending = other.wait(Deadline(std::chrono::seconds(60)));
    expect(ending && ending->succeeded(), "another process sees that the GPU is in use");
}

}  // namespace

int main(int argc, char** /*argv*/) {
    try {
        check(argc > 1);
        return 0;
    } catch (const std::exception& error) {
        fmt::print("FAILED: {}\n", error.what());
        return 1;
    }
}

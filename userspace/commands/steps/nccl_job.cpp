#include "commands/steps/nccl_job.hpp"

#include <cstdio>

#include "nccl/variations.hpp"
#include "os/output.hpp"
#include "os/printable.hpp"

namespace peermem {

void run_and_log(NcclJob& job, const NcclOptions& options, RankHosts& hosts) {
    run_nccl_job(job, options, hosts, [](const Variation& variation) {
        fprintf(stderr, "NCCL has failed. Running it again with %s.\n", printable(setting_text(variation)).c_str());
    });
    if (options.log_file.empty()) {
        return;
    }
    std::string log;
    for (const auto& state : job.first.ranks) {
        log += state.log;
    }
    try {
        write_output(options.log_file, log, Deadline(std::chrono::seconds(10)));
    } catch (const std::runtime_error& error) {
        fprintf(stderr, "peermem-check: NCCL's log could not be saved: %s\n", printable(error.what()).c_str());
    }
}

}  // namespace peermem

#include "explain/messages/messages.hpp"

namespace peermem {

std::vector<LogMessage> harmless_messages() {
    return {
        {.patterns = {"dlvsym failed on mlx5dv_", "Failed to open libmlx5"},
         .finding = harmless(
             "libmlx5", "Only ConnectX-8's Data Direct needs these symbols from rdma-core 54; GPUDirect does not.")},
        {.patterns = {"No plugin found", "Could not find: libnccl-", "Plugin load.{0,120}?libnccl-",
                      "Failed to find nccl.{0,120}?Plugin"},
         .finding = harmless("NCCL plug-ins", "The plug-ins are optional, and NCCL has InfiniBand and RoCE built in.")},
        {.patterns = {"Authorization required, but no authorization"},
         .finding = harmless("X11", "hwloc looks for a display when MPI starts, and the job does not need one.")},
        {.patterns = {"module verification failed", "taints kernel"},
         .finding = harmless("kernel taint",
                             "The kernel prints this for every out-of-tree module, and still loads the module.")},
        {.patterns = {"GB10, 1, 1"},
         .finding =
             harmless("Gen1 x1", "A GB10's GPU reaches memory over NVLink-C2C, so no data crosses that PCIe link.")},
        {.patterns = {"Write combining is not supported"},
         .finding = harmless("write combining", "This is not known to limit bandwidth.")},
        {.patterns = {"jobserver unavailable"},
         .finding = harmless("make", "The build only ran without parallel jobs.")},
        {.patterns = {"Conflicting CPU frequency values"},
         .finding = harmless("CPU frequency", "This concerns only perftest's clock, and -F suppresses it.")},
        {.patterns = {R"(destroy_process_group\(\) was not called)"},
         .finding =
             harmless("PyTorch's exit", "The program ended without cleaning up, but that did not cause its exit.")},
        {.patterns = {"event : client reregistration", "event: client reregistration", "event : port active",
                      "event: port active", "GID table change"},
         .finding = harmless("client reregistration",
                             "A port's addresses or its subnet manager changed, and connections continue.")},
        {.patterns = {"couldn't load driver"},
         .finding = harmless("libibverbs", "That driver is for another vendor's adapter."),
         .unless = LogEvent::no_provider},
        {.patterns = {R"(cannot be initialized .{0,80}?errno: 97)", "hostname of the client socket cannot be retrieved",
                      R"(has failed to connect to .{0,80}?errno: 99)"},
         .finding = harmless("c10d", "PyTorch tries IPv6 and a name look-up first, and continues without them.")},
        {.patterns = {"Could not find real path of", "Could not find a path for pattern", "Cannot initialize CollNet"},
         .finding = harmless("NCCL topology", "NCCL continues with a simplified topology.")},
        {.patterns = {"Unable to register cu(?:DNN|FFT|BLAS) factory"},
         .finding = harmless("TensorFlow", "TensorFlow prints this whenever it is imported.")},
    };
}

}  // namespace peermem

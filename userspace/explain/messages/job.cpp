// Job failures that are not caused by the network.

#include "explain/messages/messages.hpp"

namespace peermem {

std::vector<LogMessage> job_messages() {
    using enum Actor;
    return {
        {.patterns = {"no CUDA-capable device is detected", "couldn't communicate with the NVIDIA driver",
                      "Found no NVIDIA driver", "No devices were found", "No CUDA GPUs are available", "no GPUs found",
                      "CUDA_ERROR_NO_DEVICE", R"(Failed to initialize NVML: (?:Unknown Error|Driver Not Loaded))",
                      "could not select device driver", R"(nvmlInit\w*\(\) failed)"},
         .finding = Finding(Id::no_gpu, "CUDA")
                        .with_note("The driver is not loaded, or the GPU was not passed into the container.")
                        .given(Circumstance::causes_failure)},
        {.patterns = {"busy or unavailable"},
         .finding = Finding(Id::gpu_busy, "CUDA")
                        .with_summary("The GPU is in exclusive mode, and another process is using it.")
                        .given(Circumstance::causes_failure)},

        // NVLink.
        {.patterns =
             {"Failed to bind NVLink SHARP",
              R"(nvls\.cc:\d+ NCCL WARN Cuda failure(?: \d+)? '(?:invalid arg|the operation|operation|system|unknown))",
              R"(cuMulticast\w+.{0,20}? failed)", "multicast group failed"},
         .finding = Finding(Id::nvlink_fabric_unready, "NVLS")
                        .with_summary("NVLink SHARP (NVLS) could not be set up. This is a fault of Fabric Manager or "
                                      "the NVSwitches, not of the network.")
                        .with_remedies({remedy::restart_fabric_manager(),
                                        {user, "As a workaround, turn NVLS off", "export NCCL_NVLS_ENABLE=0"}})},
        {.patterns = {"is available but not (?:working|supported) on this system",
                      R"(nvidia-caps-imex-channels.{0,40}?No such)", "NCCL_MNNVL_ENABLE=0 to ignore"},
         .finding =
             Finding(Id::nvlink_fabric_unready, "IMEX")
                 .with_summary("NVLink between nodes (MNNVL) cannot be used, because the job has no working IMEX "
                               "channel. The network is not at fault.")
                 .with_remedies(
                     {{container_operator,
                       "Run nvidia-imex on every node, and give the job a device in /dev/nvidia-caps-imex-channels"},
                      {user, "As a workaround, use the network between nodes", "export NCCL_MNNVL_ENABLE=0"}})},
        {.patterns = {"system not yet initialized", "CUDA_ERROR_SYSTEM_NOT_READY", "cudaErrorSystemNotReady",
                      "doesn't match with driver version", "don't match with driver version",
                      "failed to acquire required privileges to access NVSwitch",
                      R"(nvidia-fabricmanager\.service.{0,40}?[Ff]ailed)", "Failed to start NVIDIA fabric manager",
                      "query NVSwitch device information"},
         .finding = Finding(Id::nvlink_fabric_unready, "Fabric Manager")},

        // Limits.
        {.patterns = {"failed to extend /dev/shm", "Error while creating shared memory segment",
                      "posix_fallocate failed : No space", R"(unable to allocate shared memory\(shm\))",
                      R"(insufficient shared memory \(shm\))", "out of shared memory",
                      "unable to write to file </torch_", "Please check that /dev/shm",
                      "Failed to create shared memory slab", R"(/dev/shm/.{0,80}?No space left)"},
         .finding =
             fatal(Id::shm_too_small, "/dev/shm", "/dev/shm is full. The network is not at fault.")
                 .with_remedies({remedy::enlarge_shared_memory(Container::docker), remedy::enlarge_shared_memory()})},
        {.patterns = {"Error while attaching to shared memory segment"},
         .finding = Finding(Id::job_misconfigured, "/dev/shm")
                        .with_summary(
                            "A rank cannot open another rank's file in /dev/shm. Either they are in containers that do "
                            "not share it, or systemd's RemoveIPC deleted it when the user logged out.")
                        .with_remedies({{container_operator,
                                         "Share /dev/shm between the ranks of a node, for example with --ipc=host"},
                                        {administrator, "Set RemoveIPC=no in /etc/systemd/logind.conf"}})},
        {.patterns = {"Too many open files", "too many open files", "maximal number of files that could be opened",
                      "received 0 items of ancdata"},
         .finding =
             fatal(Id::open_files_limit, "RLIMIT_NOFILE",
                   "A process has reached its limit on open files. The network is not at fault.")
                 .with_remedies({remedy::raise_open_files_limit(), remedy::raise_open_files_limit(Container::docker)})},
        {.patterns = {"CUDA out of memory", R"(CUDA (?:error|failure|Error):?(?: \d+)? '?out of memory)",
                      R"(Cuda failure(?: \d+)? 'out of memory)", "CUDA_ERROR_OUT_OF_MEMORY",
                      "cudaErrorMemoryAllocation", R"(Failed to CUDA calloc)", "CUBLAS_STATUS_ALLOC_FAILED",
                      R"(Test CUDA failure \S+ 'out of memory)", "RESOURCE_EXHAUSTED: Out of memory",
                      "No available memory for the cache blocks", "is less than desired GPU memory utilization",
                      "Not enough space for allocating memory", "HIP out of memory",
                      "larger than the (?:available KV cache memory|maximum number of tokens that can be stored)"},
         .finding = Finding(Id::gpu_out_of_memory, "GPU")},

        // The job's own settings, and ranks that disagree.
        {.patterns = {"Duplicate GPU detected", "Multiple Ranks are using the same GPU"},
         .finding = Finding(Id::job_misconfigured, "GPU")
                        .with_summary("Two ranks use the same GPU. The network is not at fault.")
                        .with_remedies({{user,
                                         "Start at most one rank for each GPU, and select the GPU by the local rank "
                                         "before the first collective"}})},
        {.patterns = {"invalid device ordinal", "Invalid number of GPUs", R"(No such device ID \(\d+\) exists)",
                      "is larger than the number of available GPUs"},
         .finding =
             Finding(Id::job_misconfigured, "GPU")
                 .with_summary("A rank asks for a GPU that it does not have. The network is not at fault.")
                 .with_remedies({{user, "Compare the ranks on each node with CUDA_VISIBLE_DEVICES and with the GPUs",
                                  "nvidia-smi -L"}})},
        {.patterns = {"no algorithm/protocol available", "Unrecognized (?:element|prefix) token",
                      "Invalid NCCL_COMM_ID", "Could not open XML topology file", "XML Topology has wrong version",
                      "Could not force merge NICs", "XML Parse ?(?:error)? ?: "},
         .finding = Finding(Id::job_misconfigured, "NCCL")
                        .with_summary(
                            "One of NCCL's settings is invalid or cannot be satisfied. The network is not at fault.")},
        {.patterns = {"Parser function exited with Error"},
         .finding =
             Finding(Id::job_misconfigured, "perftest")
                 .with_summary(
                     "perftest rejected its options, and ran no test. The preceding log line gives the reason.")
                 .with_remedies({{user, "Correct the options; the CUDA options need a perftest built with CUDA"}}),
         .weight = Weight::ambiguous},
        {.patterns = {"server socket has failed to listen", "EADDRINUSE", "Address already in use",
                      "Couldn't listen to port"},
         .finding =
             Finding(Id::job_misconfigured, "port")
                 .with_summary("The TCP port that the job wants to listen on is in use, often by an earlier run.")
                 .with_remedies({{user, "Choose another port, or find the program that is using it", "ss -ltnp"}})},
        {.patterns = {"ranks has already checked in", "Bootstrap Root : mismatch in", R"(Invalid rank requested)",
                      R"(environment variable \w+ expected, but not set)", "not enough slots available in the system",
                      "requires the same number of PEs on all nodes", "Default process group has not been initialized"},
         .finding =
             Finding(Id::job_misconfigured, "ranks")
                 .with_summary("The ranks were started with different world sizes or duplicate rank numbers. The "
                               "network is not at fault.")
                 .with_remedies(
                     {{user, "Check the launcher's number of nodes, ranks per node and node rank, on every node"}})},
        {.patterns = {"message truncated : receiving", "Message truncated : received", "collective mismatch error",
                      "Detected mismatch between collectives", "DDP expects same model across all ranks",
                      "in this process with sizes .{0,80}?appears not to match",
                      R"(op\.preamble\.length <= op\.nbytes)", "Received data size doesn't match expected size",
                      "symmetric registration check failed",
                      "Expected to have finished reduction in the prior iteration", "MPI_ERR_TRUNCATE"},
         .finding = Finding(Id::collective_mismatch, "NCCL")},
        {.patterns = {"Mismatched NCCL version detected"},
         .finding = Finding(Id::collective_mismatch, "NCCL version")
                        .with_summary("The ranks run different versions of NCCL.")
                        .with_remedies({{user, "Use the same image or environment on every node"}})},

        // CUDA.
        {.patterns = {"invalid device function", "no kernel image is available", "named symbol not found",
                      "compiled with an unsupported toolchain"},
         .finding = fatal(Id::cuda_failed, "CUDA",
                          "The program or NCCL was not compiled for this GPU or driver. The network is not at fault.")
                        .with_remedies({{user, "Use a build for this GPU's compute capability. To see it",
                                         "nvidia-smi --query-gpu=compute_cap --format=csv"}})},
        {.patterns = {"driver version is insufficient", "NVIDIA driver on your system is too old",
                      "CUDA driver is a stub library", "unsupported display driver / cuda driver combination",
                      "forward compatibility was attempted on non supported",
                      R"(CUDA Driver version found is \d+\. Minimum)"},
         .finding = fatal(Id::cuda_failed, "CUDA",
                          "The GPU driver does not support the CUDA version that the program was built with. The "
                          "network is not at fault.")
                        .with_remedies(
                            {{user, "Use a newer driver, or a build for the driver's CUDA version. To see that version",
                              "nvidia-smi"}})},
        {.patterns = {"illegal memory access", "device-side assert triggered", "misaligned address",
                      "an illegal instruction was encountered", "unspecified launch failure",
                      R"(, thread: \[\d+,\d+,\d+\] Assertion)"},
         .finding =
             fatal(Id::cuda_failed, "CUDA",
                   "A CUDA kernel failed on the GPU. This is usually a bug in the program, not a network fault.")
                 .with_remedies(
                     {{user, "Find the kernel by running the job with this setting", "export CUDA_LAUNCH_BLOCKING=1"},
                      {administrator, "If it always happens on one GPU, look for Xids", "sudo dmesg | grep Xid"}})},
        {.patterns = {"peer access is not supported between these two devices", "failed to peer with device",
                      "peer mapping resources exhausted"},
         .finding = fatal(Id::cuda_failed, "P2P",
                          "Two GPUs of one node cannot map each other's memory. The network is not at fault.")
                        .with_remedies({{user, "As a workaround, make NCCL copy through host memory",
                                         "export NCCL_P2P_DISABLE=1"}})},
        {.patterns = {"Cuda failure ", "CUDA error: ", "CUDA failure ", "unhandled cuda error",
                      "ncclUnhandledCudaError", "CUBLAS_STATUS_", "CUDNN_STATUS_", "CUDA_ERROR_", R"(CUDA error \S+ ')",
                      R"(cuInit\(0\) returned)", "cuMemCreate failed"},
         .finding = fatal(Id::cuda_failed, "CUDA",
                          "A CUDA call failed. The cause is in the GPU, its driver or the program, not in the network.")
                        .with_remedies({{user, "Run the job with NCCL_DEBUG=INFO to find the call, and check the GPUs",
                                         "nvidia-smi"}}),
         .weight = Weight::ambiguous},

        // Building and starting programs.
        {.patterns = {"reference to 'MPI::", "ompi_mpi_cxx_op_intercept", "undefined symbol: _ZN3MPI"},
         .finding = Finding(Id::mpi_cxx_link, "linker").about(Scope::Kind::build)},
        {.patterns = {"error while loading shared libraries",
                      LogPattern("symbol lookup error: ").not_followed_by(".{0,200}?_ZN3MPI"),
                      "ImportError: lib.{0,120}?cannot open shared object", R"(ImportError: \S+: undefined symbol)",
                      R"(OSError: \S*lib\S+: (?:cannot open shared object|undefined symbol))",
                      R"(libtorch_cuda\.so: undefined symbol)", R"(' not found \(required by)",
                      R"(libnccl\.so.{0,120}?=> not found)", R"(libmpi\.so.{0,120}?=> not found)"},
         .finding = Finding(Id::library_not_found, "loader")},
        {.patterns = {"cannot find -lmpi", "cannot find -lnccl", R"(mpi\.h: No such file)", R"(nccl\.h: No such file)",
                      "undefined reference to 'nccl", R"(cannot find -l:?(?:lib)?(?:ibverbs|mlx5|nvshmem|cuda|gdrapi))",
                      R"(infiniband/\w+\.h: No such file)", R"(nvshmem\.h: No such file)",
                      R"(gdrapi\.h: No such file)"},
         .finding =
             Finding(Id::library_not_found, "linker")
                 .about(Scope::Kind::build)
                 .with_summary("The build cannot find a library or its header.")
                 .with_remedies(
                     {{user, "Install its development package, or set MPI_HOME or NCCL_HOME. To see where MPI is",
                       "mpicc -show"}})},
    };
}

}  // namespace peermem

#include <cerrno>
#include <string>

#include "explain/events.hpp"
#include "os/ranges.hpp"
#include "protocol/nccl_route.hpp"

namespace peermem {
namespace {

using enum LogEvent;

// A shell's prompt, any variables, and the program's directory.
constexpr const char* prompt = R"((?:^|\s|[\w~/\]>]:?)(?P<name>[$#]) (?:\w+=\S* +|sudo +|env +|time +)*(?:\S*/)?)";
constexpr const char* exception_class = R"((?:^|[\s:\]'"])(?:\w+\.)*[A-Z]\w*)";

LogPattern command(const char* start) {
    return LogPattern(start).preceded_by(prompt);
}

// The names only tell different lines apart.
std::vector<LogPattern> adapter_list_patterns() {
    static const auto expressions = mapped(
        nccl_log::adapter_lists, [](const std::string& marker) { return marker + R"( (?P<name>\[0\][^;\n]{0,120}))"; });
    return mapped(expressions, [](const std::string& expression) { return LogPattern(expression.c_str()); });
}

std::vector<EventPatterns> identity_events() {
    constexpr Role description = Role::description;
    return {
        {launch,
         {command("torchrun "), command("mpirun -"), command("mpiexec "), command("python[3 ]"), command("srun -"),
          command("deepspeed "), command("vllm serve"), command("accelerate launch"),
          LogPattern("_perf -").preceded_by(R"((?P<name>[$#]) (?:\w+=\S* +)*\S+)"), R"(# nThread \d)"}},
        {node_rank, {R"(--node[-_]rank[= ](?P<number>\d+))"}},
        {process_start, {"INFO cudaDriverVersion"}, Retention::distinct, description},
        // A communicator from ncclCommSplit has no id of its own.
        {comm_rank,
         {LogPattern(R"( nranks (?P<number>\d+) cudaDev \d+(?: nvmlDev \d+)?(?: busId (?P<detail>\w+))?)"
                     R"((?:(?: parent \w+)? (?P<name>commId \w+|(?:\w+Count \d+ )?color \d+))?)")
              .preceded_by(R"( rank (?P<rank>\d+))")},
         Retention::distinct,
         description},
        {host_address,
         {R"(\]; OOB [\w.-]+:(?P<name>[^<\s]+)<)", R"(Bootstrap ?: Using (?:\[0\])?[\w.-]+:(?P<name>[^<\s]+)<)",
          R"( ; OOB [\w.-]+:(?P<name>[^<\s]+)<)"},
         Retention::distinct,
         description},
        {setting,
         {LogPattern(R"( set by environment to (?P<detail>\S*[^\s.]))").preceded_by(R"((?P<name>NCCL_\w+))"),
          LogPattern(R"( set to (?P<detail>\S+))").preceded_by("INFO (?P<name>NCCL_IB_HCA)")},
         Retention::distinct,
         description},
        {nccl, {"NCCL INFO"}, Retention::first},
        {nccl_release, {R"(NCCL version (?P<name>\d+\.\d+\.\d+))"}, Retention::distinct, description},
        {nccl_frame, {"ncclLocalOpAppend"}, Retention::first},
        {ranks, {R"( nranks +(?P<number>\d+))"}, Retention::distinct, description},
        {nodes, {R"( nNodes +(?P<number>\d+))", R"(--nnodes[= ](?P<number>\d+))"}},
        {test_host, {LogPattern(R"( device +\d+ \[)").preceded_by(R"(Pid +\d+ on +(?P<name>\S+))")}},
        {gpu_buffer, {R"(cuMemAlloc\(\) of a +(?P<number>\d+))", R"(GPU buffer of a +(?P<number>\d+))"}},
        {expandable, {LogPattern("expandable_segments:True").not_followed_by(" to avoid")}},
    };
}

std::vector<EventPatterns> choice_events() {
    constexpr Retention first = Retention::first;
    constexpr Retention distinct = Retention::distinct;
    return {
        {gdr_disabled,
         {"GPU Direct RDMA Disabled for HCA", R"(\(no module or not supported by GPU\))", R"(use ring PXN +\d+ GDR 0)"},
         first},
        {gdr_enabled, {"GPU Direct RDMA Enabled", R"(use ring PXN +\d+ GDR 1)"}, first},
        {gdr_in_use, {nccl_log::gpudirect_channel}, first},
        {nccl_no_adapter, {"NET/IB : No device found"}, first},
        {no_verbs_library, {"Failed to open libibverbs"}, distinct, Role::diagnosis},
        {ib_disabled, {"NCCL_IB_DISABLE set by environment to 1"}, first},
        {hca_set, {"NCCL_IB_HCA set to"}, first},
        {adapter_list, adapter_list_patterns(), distinct, Role::description},
        {socket_network, {nccl_log::socket_network}, first},
        {socket_channel, {nccl_log::socket_channel}, first},
        {peer_channel, {nccl_log::peer_channel}, first},
        {local_channel, mapped(nccl_log::shared_memory_channels, [](const char* it) { return LogPattern(it); }), first},
        {interface_in_use, {R"(: Using (?:\[0\])?(?P<name>[\w.-]+:\d+\.\d+\.))"}, distinct, Role::description},
        {no_network,
         {"Failed to initialize any NET plugin", R"(Error: network (?P<name>\w[\w ]{0,20}) not found)"},
         distinct,
         Role::diagnosis},
        {ofi_unavailable,
         {"No eligible providers were found", "aws-ofi-nccl initialization failed", "Only EFA provider is supported",
          "Couldn't find any optimal provider", R"(NET/OFI Failed to initialize \w+ protocol)",
          "NET/OFI Unable to find a protocol that worked", R"(OFI fi_getinfo\(\) call failed)"},
         distinct,
         Role::diagnosis},
    };
}

std::vector<EventPatterns> network_events() {
    constexpr Retention distinct = Retention::distinct;
    constexpr Role diagnosis = Role::diagnosis;
    constexpr const char* nccl_completion =
        R"(Got completion(?: from peer (?P<name>[^<\s]+))?.{0,60}? with (?:error|status=) *(?:IBV_WC\w+\()?(?P<number>\d+))"
        R"((?:.{0,120}?vendor[ _]err[ =]+(?P<vendor>\d+)(?:.{0,200}? hca (?P<detail>\w+))?)?)";
    return {
        {memlock_named,
         {"RLIMIT_MEMLOCK is ", R"(max locked memory \(ulimit -l\) to)",
          "memlock limit(?:s)? (?:is|are|being) set too low"},
         distinct,
         diagnosis},
        {registration,
         {R"(ibv_reg_mr.{0,120}?failed(?P<error>.{0,90}))",
          R"(ibv_reg_dmabuf_mr.{0,120}?failed(?P<error>.{0,90}))",
          {R"(ibv_reg_mr\w*[ .:]+Cannot allocate memory)", ENOMEM},
          {R"(Failed to create a (?:completion queue|queue pair)(?s:.{0,400}?)Cannot allocate memory)", ENOMEM},
          {"ibv_create_cq.{0,120}?failed.{0,120}?Cannot allocate memory", ENOMEM},
          {"ibv_create_qp.{0,120}?failed.{0,120}?Cannot allocate memory", ENOMEM},
          {R"(Failed to create (?:QP|completion queue): Cannot allocate memory)", ENOMEM},
          {R"(failed to create \w+ QP .{0,160}?Cannot allocate memory)", ENOMEM},
          {R"(mlx5dv_devx_umem_reg\(.{0,60}?failed: Cannot allocate memory)", ENOMEM},
          {R"(mlx5dv_devx_umem_reg\(.{0,60}?failed: Bad address)", EFAULT},
          LogPattern("Couldn't allocate MR").not_followed_by(" with error="),
          R"(allocate MR with error= *(?P<number>\d+))",
          R"(failed to register address(?: \w+ \((?P<detail>\w+)\))?)",
          "mem registration failed(?P<error>.{0,90})",
          "Failed to register memory(?P<error>.{0,90})",
          "Couldn't register MR"},
         distinct,
         diagnosis},
        {completion,
         {R"(Failed status .{0,120}?\( *(?P<number>\d+)\) for wr_id)",
          nccl_completion,
          R"(Failed status +(?P<number>\d+):.{0,120}?syndrom +(?P<vendor>0x[0-9a-f]+))",
          R"(Failed status-.{0,120}?\( *(?P<number>\d+)\).{0,120}?syndrom +(?P<vendor>0x[0-9a-f]+))",
          R"(ibv_poll_cq failed, status: +(?P<number>\d+))",
          // UCX's words for mlx5's syndromes.
          {R"(Transport retry count exceeded(?: on (?P<detail>\w+))?)", 12},
          {R"(Local protection.{0,120}?\(synd)", 4},
          {R"(Remote access.{0,120}?\(synd)", 10},
          {R"(Remote (?:operation|OP).{0,120}?\(synd)", 11},
          {R"(Remote invalid request.{0,120}?\(synd)", 9},
          {R"(Local QP operation.{0,120}?\(synd)", 2},
          // The words of ibv_wc_status_str, as UCX, Mooncake and others print them.
          LogPattern("transport retry counter exceeded", 12).not_followed_by(R"( \(\d)"),
          LogPattern("local protection error", 4).not_followed_by(R"( \(\d)"),
          LogPattern("remote access error", 10).not_followed_by(R"( \(\d)"),
          LogPattern("remote operation error", 11).not_followed_by(R"( \(\d)"),
          LogPattern("remote invalid request error", 9).not_followed_by(R"( \(\d)"),
          LogPattern("Work Request Flushed Error", 5).not_followed_by(R"( \(\d)"),
          {"UD endpoint .{0,60}?unhandled timeout error", 12}},
         Retention::by_origin,
         diagnosis},
        {route_failed,
         {"ibv_modify_qp failed(?P<error>.{0,90})", "Failed to modify QP.{0,120}?to RTR(?P<error>.{0,120})",
          R"(ibv_create_ah.{0,200}?\).{0,120}?failed(?P<error>.{0,90}))", "Unable to create ah",
          R"(ibgda_\w+_init2rtr failed)", "for INIT2RTR_QP with syndrome", R"(_QP\) failed(?: on \w+)?, syndrome)",
          "Failed to create AH"},
         distinct,
         diagnosis},
        {connect_failed,
         {R"(onnect to (?P<name>[^<\s]+)<.{0,40}?failed (?::|with error)(?P<error>.{0,90}))",
          R"(onnect to (?P<name>[^<\s]+)<.{0,40}?returned(?P<error>.{0,60}?)(?:exceeded error retry|errno))",
          R"(Connect: connect returned(?P<error>.{0,60}?)exceeded error retry)",
          R"(Call to connect failed :(?P<error>.{0,90}))",
          {R"(Connect: exceeded timeouts)", ETIMEDOUT},
          {R"(Connect: exceeded retries)", ECONNREFUSED},
          R"(connect\(fd=\d+, dest_addr=(?P<name>[\d.]+):\d+\) failed(?P<error>.{0,60}))",
          R"(SO_ERROR:(?P<error>.{0,60}?)remote=\[(?P<name>[^\]]+)\])",
          R"(\] connect \[(?P<name>[^\]]+)\]:\d+(?P<error>.{0,60}))"},
         distinct,
         diagnosis},
        {connect_retried, {R"(onnect (?:to (?P<name>[^<\s]+)<\d+> )?returned(?P<error>.{0,60}?), retrying)"}},
        {gloo_unconnected,
         {R"(connectFullMesh failed(?:.{0,400}?(?:remote=|connect |timeout )\[(?P<name>[^\]]+)\])?)",
          R"(Connect timeout \[(?P<name>[^\]]+)\])"},
         distinct,
         diagnosis},
        {peer_gone,
         {R"(Connection closed by remote peer(?: (?P<name>[^<\s]+)<)?)",
          R"(Connection closed by peer(?: \[(?P<name>[^\]]+)\])?)", "Connection reset by peer",
          "remote process exited or there was a network error", "ncclRemoteError", "Connection reset by remote peer",
          "Failed to recv, got 0 bytes", "failed to recv, got 0 bytes", "Socket closed ", "Socket unexpectedly closed",
          R"(Call to send.{0,120}?: Broken pipe)", "NIXL_ERR_REMOTE_DISCONNECT", "Endpoint timeout",
          "TCPStore server has shut down too early"},
         distinct,
         diagnosis},
        {rendezvous_failed,
         {"client socket has timed out", R"(Timed out after \d+ seconds waiting for clients)", "RendezvousTimeoutError",
          "RendezvousConnectionError", "Timed out initializing process group", R"(wait timeout after \d+ms, keys)",
          "Socket Timeout", "Wait timeout for key", "client socket has failed to connect to any",
          "client socket cannot be initialized to connect to any", R"(connect\(\) timed out\.)",
          "SocketHandShakePlugin: connect", "handshake failed", "Handshake failed",
          R"(network addresses of \(.{0,80}?\) cannot be retrieved \(gai error: -[23])"},
         distinct,
         diagnosis},
    };
}

std::vector<EventPatterns> result_events() {
    return {
        {smallest_size, {R"(minBytes +(?P<number>\d+))"}},
        {bus_rate, {R"(Avg bus bandwidth\s*:\s*(?P<number>[\d.]+))"}},
        // A row of nccl-tests from 30 MB up: size, count, type, operation, root, time, algbw and busbw.
        {bus_row,
         {LogPattern(R"( float +(?:[a-z]+ +)?(?:-?\d+ +)?[\d.e+]+ +\d+\.\d+ +(?P<number>\d+\.\d+))")
              .preceded_by(R"((?:^|\s)(?:[3-9]\d{7}|\d{9,}) +\d+ *)")}},
        {typed_bus_rate,
         {LogPattern("GB/s").preceded_by(
              R"((?i)(?:bus ?_?bw|bus bandwidth|all.?reduce|all.?gather|nccl)[^\d\n]{1,40}(?P<number>\d+(?:\.\d+)?) ?)"),
          LogPattern(R"( GB/s \(RDMA\))")
              .preceded_by(R"(Best (?:dispatch|combine).*[:,] (?:BW: )?(?P<number>[\d.]+))")},
         Retention::each},
        {finished,
         {"Destroy COMPLETE", "Abort COMPLETE", "Out of bounds values : 0", "Application startup complete",
          R"(, Failed: 0, Waived: )"}},
        {progress,
         {R"(loss['"]?[:=] ?\d)", R"(it/s[\],])", R"(s/it[\],])", "Loading weights", "Loading safetensors"},
         Retention::first},
    };
}

std::vector<EventPatterns> ending_events() {
    constexpr Retention distinct = Retention::distinct;
    constexpr Retention by_origin = Retention::by_origin;
    constexpr Role diagnosis = Role::diagnosis;
    // Exceptions that only report a failure of communication or of another process.
    constexpr const char* relayed_class =
        R"((?:WARNING|Warning:|kernel: |\[ *\d+\.\d{6}\] ).{0,100}|(?:LNet|Lustre|Dist\w*|ChildFailed|Signal|Rendezvous\w*|EngineDead|AsyncEngineDead|Actor\w*|)"
        R"(WorkerCrashed|RayTask|ProcessExited|ProcessRaised|CalledProcess|Connection\w*|BrokenPipe|EOF|Cancelled|Timeout|)"
        R"(Nccl|NCCL|nixl\w*|KVTransfer))";
    constexpr const char* relayed_text =
        R"((?i)(?:[^\[\n]|\[[^r\n]){0,160}?(?:nccl|gloo|nvshmem|nixl|ucx|mooncake|rdma|watchdog|timed out|timeout|connection |broken pipe|)"
        R"(engine ?(?:core|process)|workerproc|exited unexpectedly|see root cause|socket))";
    constexpr const char* watchdog_timeout =
        R"(Watchdog caught collective operation timeout(?:: WorkNCCL\((?:SeqNum= *(?P<number>\d+), )?)"
        R"((?:(?P<name>OpType=\w+(?:, NumelIn=\d+)?), (?:NumelOut|Time))?)?)";
    return {
        {timed_out,
         {watchdog_timeout, R"(Test timeout \()", "watchdog got stuck", "Heartbeat monitor timed out",
          "Timeout at NCCL work", R"(Timed out waiting \d+ms for \w+ operation)",
          "Application timeout caused pair closure",
          "Received a dump signal due to a collective timeout from this local rank"},
         distinct,
         diagnosis},
        {subgroup_timed_out,
         {LogPattern("detected by watchdog").preceded_by(R"(\[PG (?:ID )?[1-9][^\]]*\][^\]]{0,60})"),
          LogPattern("Timeout at NCCL work").preceded_by(R"(\[PG (?:ID )?[1-9][^\]]*\] )")},
         Retention::first},
        {absent_rank,
         {LogPattern(R"(finished collective #\d+, but didn't join)").preceded_by(R"(\[(?P<name>\d[\d, ]*)\] )"),
          LogPattern(" failed to pass monitoredBarrier").preceded_by(R"(Ranks? (?P<name>\d[\d, ]*))"),
          R"(caused the desync are:\s*(?:- )?\[(?P<name>\d[\d, ]*)\] (?:didn't|did not) )"},
         distinct,
         diagnosis},
        {exception,
         {LogPattern("Error: ")
              .preceded_by(exception_class)
              .not_preceded_by(relayed_class)
              .not_followed_by(relayed_text),
          LogPattern("Exception: ")
              .preceded_by(R"((?:^|[\s:\]])[\w.]*)")
              .not_preceded_by(relayed_class)
              .not_followed_by(relayed_text),
          R"(AssertionError(?:\s|$))"},
         by_origin,
         Role::failure_indicator},
        // The number is a process id, and the name a rank on that node.
        {killed,
         {R"(\(exitcode: (?:-(?:[47-9]|11)|[2-9]|\d\d+)\) local_rank: +(?P<name>\d+)(?: \(pid: (?P<number>\d+))?)",
          "Segmentation fault", "Bus error", "Illegal instruction", "Floating point exception",
          R"(Caught signal (?:7|11) )", R"(Signal (?:[47-9]|11) \(SIG\w+\) received by PID(?: (?P<number>\d+))?)",
          R"(process rank +(?P<rank>\d+) with PID \S+ on node (?P<host>\S+) exited on signal (?:[47-9]|11) )",
          R"(process (?P<name>\d+) terminated with signal SIG(?:KILL|SEGV|BUS|FPE|ILL))",
          LogPattern(": Killed").preceded_by(R"(error: (?P<host>[\w.-]+): tasks? [\d,-]+)"),
          R"(exits with return code = -(?:[47-9]|11)\b)", R"(died with <Signals\.SIG(?:KILL|SEGV|BUS))",
          R"(is killed by signal: )", R"(EXIT CODE: (?:9|11|137|139)\b)", R"(Exit Code: +(?:137|139)\b)",
          "KILLED BY SIGNAL: ", "SIGSEGV received at time=", "Worker exit type: SYSTEM_ERROR",
          LogPattern(R"(Killed\s)").preceded_by(R"((?:^|\n|line \d+: +\d+ ))").not_followed_by("process")},
         distinct,
         diagnosis},
        {killed_for_memory,
         {"Out of memory: Kill", "out of memory: Kill", "oom-kill event", "oom_kill event", "OOMKilled",
          "invoked oom-killer",
          LogPattern(": Out Of Memory").preceded_by(R"(error: (?P<host>[\w.-]+): tasks? [\d,-]+)"),
          "killed due to the node running low on memory", "killed due to memory pressure", "Exceeded job memory limit",
          "DefaultCPUAllocator: can't allocate memory", "std::bad_alloc"},
         distinct,
         diagnosis},
        {killed_by_scheduler,
         {R"(CANCELLED AT \S+ DUE TO (?P<name>NODE FAILURE|TIME LIMIT|PREEMPTION|JOB REQUEUE))",
          R"(error: (?P<name>Node failure) on (?P<host>[\w.-]+))", "TERM_RUNLIMIT: job killed", "job killed: walltime"},
         distinct,
         diagnosis},
        {terminated,
         {R"(Received (?:\d+|Signals\.SIG\w+) death signal)", R"(SignalException: Process \d+ got signal)",
          "closing signal SIG(?:HUP|INT|QUIT)", LogPattern("CANCELLED AT ").not_followed_by(R"(\S+ DUE TO )"),
          R"(\(exitcode: -15\) local_rank: +(?P<name>\d+)(?: \(pid: (?P<number>\d+))?)"}},
        {exited,
         {R"(\(exitcode: (?:1|-6)\) local_rank: +(?P<name>\d+)(?: \(pid: (?P<number>\d+))?)",
          R"(Signal 6 \(SIGABRT\) received by PID(?: (?P<number>\d+))?)", "ChildFailedError",
          R"(process rank +(?P<rank>\d+) with PID \S+ on node (?P<host>\S+) exited on signal (?:6|15) )",
          R"(process (?P<name>\d+) terminated with (?:exit code|signal SIGABRT))",
          R"(srun: error: (?P<host>[\w.-]+): tasks? [\d,-]+: (?:Aborted|Exited with exit code|Terminated))",
          "one or more processes exited with non-zero", "Per user-direction, the job has been aborted",
          "MPI_ABORT was invoked", "BAD TERMINATION OF ONE OF YOUR", R"(exits with return code = (?:-6|[1-9]))",
          "The actor died unexpectedly", "A worker died or was killed", "Worker unexpectedly exits",
          R"(Worker proc \S+ died unexpectedly)"}},
        // torchrun's summary gives the host and the rank for a process id.
        {failed_rank,
         {LogPattern(R"(\(local_rank: \d+\)\s*exitcode +: -?\d+ \(pid: (?P<number>\d+))")
              .preceded_by(R"((?:host +: (?P<host>[\w.-]+)\s*)?rank +: (?P<rank>\d+) )")}},
    };
}

// Generic signs of failure. Every failure must match at least one, even if it also matches a specific message.
std::vector<EventPatterns> indicator_events() {
    constexpr const char* routine =
        R"((?:\b(?:INFO|DEBUG|DIAG|TRACE|WARNING|[Ww]arning)\b|\[W\d* |\b[IW]\d{4} |\[ *\d+\.\d+\] |\d{4}\] |kernel: ).*|\b(?:0|[Nn]o) ?|/NON)";
    const auto word = [&](const char* expression) { return LogPattern(expression).not_preceded_by(routine); };
    return {
        {warning,
         {"NCCL WARN", "UCX  ERROR", "UCX ERROR", "non-zero status: ", "NVSHMEM ERROR", "NVSHMEM WARN",
          "modprobe: (?:ERROR|FATAL)", "insmod: ERROR"},
         Retention::first,
         Role::failure_indicator},
        {failure,
         {LogPattern("Error: ")
              .preceded_by(R"((?:^|[\s:\]'"])(?:\w+\.)*\w+)")
              .not_preceded_by(R"((?:WARNING|Warning:|PCIe Bus ).{0,100}|ChildFailed)"),
          "NCCL error",
          "NCCL failure",
          "Test CUDA failure",
          "Test failure ",
          "building transport map failed",
          "NIXL_ERR_",
          "Completion with error",
          R"(ssertion .{0,200}?failed)",
          "Failed: Assertion error",
          R"(what\(\): )",
          "Kernel panic",
          "BUG: kernel NULL",
          "BUG: unable to handle",
          "general protection fault",
          "kernel BUG at",
          "BUG: soft lockup",
          R"(blocked for more than \d+ seconds)",
          "dump error cqe",
          "Dump error cqe",
          LogPattern(" error: ").preceded_by(R"(\.(?:[ch]|cc|cpp|cuh?|hpp)(?::\d+(?::\d+)?|\(\d+\)):(?: fatal)?)"),
          "undefined reference to",
          "CMake Error",
          "Fatal Python error",
          R"(Job for \S+ failed because)",
          "Fatal error in ",
          "An error occurred in MPI_",
          "Process failed for slice"},
         Retention::first},
        {traceback,
         {R"(Traceback \(most recent call last\))", "terminate called ", R"(\(core dumped\))", R"(make: \*\*\*)",
          R"(\]: \*\*\* )", "dpkg: error processing", "CrashLoopBackOff", "Call Trace:", R"(ninja: build stopped)",
          R"(exit (?:code|status):? [1-9])", "Aborting job", R"(Aborted\s)"},
         Retention::first},
        {error_word,
         {word(" failed"),
          word("Failed "),
          word(" FAILED"),
          word(R"(\[FAILED)"),
          word("failure"),
          word("ERROR: "),
          word(" ERROR "),
          word(R"(\[ERROR\])"),
          word("error: "),
          word("Error: "),
          word("Error! "),
          word("FATAL: "),
          word("Couldn't "),
          word("Could not "),
          word("Unable to "),
          word("unable to "),
          word("Cannot "),
          word("timed out"),
          word("Permission denied"),
          word("No such file"),
          word("not found"),
          word("level=error"),
          word("WARN: "),
          R"(mlx5_core .{0,200}?(?:fail|error|timeout))",
          R"(NVRM: .{0,200}?(?:fail|[Ee]rror))"},
         Retention::first,
         Role::failure_indicator},
    };
}

}  // namespace

const std::vector<EventPatterns>& run_events() {
    static const auto events = concatenated(
        {identity_events(), choice_events(), network_events(), result_events(), ending_events(), indicator_events()});
    return events;
}

}  // namespace peermem

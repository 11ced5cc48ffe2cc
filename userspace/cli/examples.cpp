#include "cli/examples.hpp"

namespace peermem {

const std::vector<Example>& examples() {
    using enum Command;
    static const std::vector<Example> all{
        {check, "Test this machine", "sudo peermem-check"},
        {check, "Check the health of a busy node", "peermem-check --passive --expect gpus=8,nics=8,rate=400"},
        {check, "Find the odd node out in a fleet's snapshots", "peermem-check --from node*.json"},
        {check, "Write a report that is safe to post", "sudo peermem-check --format markdown -o report.md"},
        {transfer, "Measure the link to a second machine", "peermem-check transfer node1"},
        {transfer, "Test one path for ten minutes", "peermem-check transfer node1 --path dma-buf --duration 10m"},
        {nccl, "Run the NCCL of the active Python environment on two machines", "peermem-check nccl node1"},
        {nccl, "Try a setting on both of them", "peermem-check nccl node1 -x NCCL_SOCKET_IFNAME=eth0"},
        {cluster, "With Open MPI, on the hosts in the file nodes", cluster_command_line},
        {cluster, "With Slurm", "srun --mpi=pmix --nodes=16 --ntasks-per-node=1 peermem-check cluster"},
        {explain, "Analyse the logs of all ranks together", "peermem-check explain logs/"},
        {explain, "Analyse the kernel log", "sudo dmesg | peermem-check explain -"},
        {topo, "Draw this machine's tree; reading ACS takes root", "sudo peermem-check topo"},
        {fix, "See what fix would change", "peermem-check fix --dry-run"},
        {fix, "Set up the cable to a second machine", "peermem-check fix node1"},
        {fix, "Turn off ACS redirection until the next boot", "sudo peermem-check fix --acs"},
        {symbols, "Check a new kernel before booting it", "peermem-check symbols --kernel 6.8.0-60-generic"},
        {sync, "Rebuild the module after a manual driver installation", "sudo peermem-check sync"},
        {load, "Load the module with a parameter", "sudo peermem-check load persistent_api_support=0"},
        {unload, "Unload our module", "sudo peermem-check unload"},
        {snapshot, "Save this machine, to examine it elsewhere with --from",
         "sudo peermem-check snapshot -o node.json"},
        {run, "Run perftest on a kernel that has only dma-buf", "peermem-check run -- ib_write_bw --use_cuda=0"},
    };
    return all;
}

}  // namespace peermem

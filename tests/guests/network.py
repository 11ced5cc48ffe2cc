"""Shell commands for guests on one Ethernet."""

# It also leaves the guests the CPU for a second ssh, which a transfer at full rate does not.
SLOWLY = "tbf rate 3mbit burst 16k limit 2m"
LONGER_THAN_4096 = "match u16 0x1000 0x1000 at 2"
# One connection serves every later ssh, which saves a login each time.
SHARE_LOGINS = """printf 'ControlPath /run/ssh-%%h\\nControlMaster auto\\nControlPersist yes\\n' >>/etc/ssh/ssh_config
    ssh node1 peermem-check load >/dev/null 2>&1; peermem-check load; modprobe -a sch_prio sch_netem sch_tbf cls_u32"""


def on_roce(discipline, command, only=""):
    """Runs a command while the RoCE packets that this node sends, and no others, pass through a queue."""
    return f"""tc qdisc add dev rdma0 root handle 1: prio priomap {'0 ' * 16}
        tc filter add dev rdma0 parent 1: u32 match ip dport 4791 0xffff {only} flowid 1:3
        tc qdisc add dev rdma0 parent 1:3 handle 3: {discipline}
        trap 'tc qdisc del dev rdma0 root' EXIT; {command}"""


def subjects(step, id):
    return [finding["subject"] for finding in step.report["findings"] if finding["id"] == id]

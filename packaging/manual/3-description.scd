# DESCRIPTION

Without a command, or with *check*, *peermem-check* verifies the kernel symbols,
loads a peer-memory module if none is loaded, and transfers data by RDMA WRITE
and READ into and out of each GPU through its nearest adapter, comparing every
byte. The transfer is a loopback, so the cable is not tested. The same transfer
with host memory tells a faulty adapter from a blocked GPU path. The check also
covers ACS, the IOMMU, PCIe links, resource limits, RoCE addressing and NCCL's
settings.

The first line of the report says PASS, FAIL or NOT PROVED, and why. A passive
check that finds no error says NO ERROR FOUND. After a measurement, the first
line also gives the rate. The root cause and the next step follow it.
*peermem-check help* _FINDING-ID_ explains any finding that a report names.

A working module of NVIDIA's is preferred to ours, and is never unloaded. If the
check loaded our module and cannot prove the path, it unloads the module again,
because a loaded module makes NCCL use that path. GPUs that other processes are
using are skipped. On a GB10 (DGX Spark) nothing is loaded, and the route
through pinned host memory is tested.

A failed test is remembered, and every later check reports it as *proof-failed*
until the same GPU and adapter pass. A test that is interrupted or runs out of
time reports no fault and changes nothing.


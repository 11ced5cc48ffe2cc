peermem-check(8)

# NAME

peermem-check - prove that GPUDirect RDMA works, or name the cause


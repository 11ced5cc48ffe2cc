# The init container proves the pod's GPU and adapter, and the job starts only if that passes. The kubelet hands an init
# container's devices on to the pod's other containers, so both ask for the same. Replace the images and the name of the
# RDMA resource with your cluster's.
apiVersion: v1
kind: Pod
metadata:
  name: proved-job
spec:
  restartPolicy: Never
  initContainers:
    - name: prove
      image: peermem:0.3.0
      args: [--no-load, --require, gpudirect]
      # Then `kubectl describe pod` shows the end of the report.
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext:
        capabilities: {add: [IPC_LOCK]}
      resources:
        limits: {nvidia.com/gpu: 1, rdma/rdma_shared_device_a: 1}
  containers:
    - name: job
      image: your-job
      securityContext:
        capabilities: {add: [IPC_LOCK]}
      resources:
        limits: {nvidia.com/gpu: 1, rdma/rdma_shared_device_a: 1}

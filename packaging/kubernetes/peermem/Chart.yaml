apiVersion: v2
name: peermem
description: Watches the GPUDirect RDMA paths of every GPU node, without using a GPU
type: application
version: 0.3.0
appVersion: 0.3.0

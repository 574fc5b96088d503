apiVersion: v1
kind: Namespace
metadata:
  name: gpumatrix
  labels:
    # For the workers' cache on the node. With an emptyDir and no init container, they meet "restricted".
    pod-security.kubernetes.io/enforce: privileged

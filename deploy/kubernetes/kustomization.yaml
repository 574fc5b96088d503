apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: gpumatrix
resources: [namespace.yaml, server.yaml, worker.yaml, network-policy.yaml]
images:
  # Name the image that you built and pushed.
  - {name: gpumatrix, newName: gpumatrix, newTag: local}

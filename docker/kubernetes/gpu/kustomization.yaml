# The same, with training on one NVIDIA GPU. The cluster needs NVIDIA's device plug-in.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
patches:
  - target: {kind: CronJob}
    patch: |
      - op: add
        path: /spec/jobTemplate/spec/template/spec/initContainers/1/resources/limits/nvidia.com~1gpu
        value: 1
      - op: add
        path: /spec/jobTemplate/spec/template/spec/initContainers/1/args/-
        value: --device=cuda
      - op: add
        path: /spec/jobTemplate/spec/template/spec/tolerations
        value: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]

# The service and its nightly training. See docs/kubernetes.md for the secrets and for an overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs: {app.kubernetes.io/name: nextpick}
    includeSelectors: true
resources: [service.yaml, training.yaml]
configMapGenerator:
  - name: nextpick
    literals:
      - NEXTPICK_MODELS=s3://nextpick/models
      - NEXTPICK_LOG=s3://nextpick/log/
      - NEXTPICK_ITEMS=none
      - NEXTPICK_HOST=0.0.0.0
      - NEXTPICK_PORT=8000
      # The root file system is read-only, and the user has no entry in /etc/passwd.
      - USER=nextpick
      - XDG_CACHE_HOME=/tmp/cache
      - NUMBA_CACHE_DIR=/tmp/numba

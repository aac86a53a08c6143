apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fetchpoint
resources: [../base, scaled-object.yaml]

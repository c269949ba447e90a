# Kubernetes' and Swarm's rules side by side. It runs on `paddock dev`, whose agents have the zones a, b and c.
services:
  cache:
    runtime: process
    command: [sleep, infinity]
    deploy:
      replicas: 2
      labels: {app: cache}
      placement:
        constraints: [node.platform.os==linux]
        preferences: [{spread: node.labels.zone}]
    x-paddock:
      avoid: [cache]

  api:
    runtime: process
    command: [sleep, infinity]
    deploy:
      replicas: 3
      labels: {app: api}
    x-paddock:
      priority: 100
      tolerations:
        - {key: maintenance, operator: Exists, effect: NoExecute, tolerationSeconds: 60}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: zone, operator: In, values: [a, b, c]}]
        podAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 50
              podAffinityTerm: {topologyKey: zone, labelSelector: {matchLabels: {app: cache}}}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: api}}
          matchLabelKeys: [paddock.version]

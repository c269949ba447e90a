# What `make demo` deploys. It needs busybox on every node, and nodes with a `zone` label.
services:
  # A web server: one replica a zone, each on the same port of its own node.
  web:
    runtime: process
    command:
      - sh
      - -c
      - |
        site=$$(mktemp -d)
        trap 'rm -r "$$site"' EXIT
        trap 'exit 0' TERM
        echo "hello from $$PADDOCK_SERVICE.$$PADDOCK_SLOT on $$PADDOCK_NODE" >"$$site/index.html"
        busybox httpd -f -v -p "$$PADDOCK_NODE_IP:$$PORT" -h "$$site" &
        wait $$!
    environment:
      PORT: ${WEB_PORT:-18080}
    ports:
      - target: ${WEB_PORT:-18080}
        published: ${WEB_PORT:-18080}
        mode: host
    deploy:
      replicas: 2
      resources:
        reservations: {memory: 16M}
    x-paddock:
      spread: [zone]

  # Latency-sensitive work, on a CPU that no other task may use.
  pinned:
    runtime: process
    command: [sleep, infinity]
    x-paddock:
      cpus: {exclusive: 1}

  # Batch work, kept off that task's node altogether.
  batch:
    runtime: process
    command: [sleep, infinity]
    deploy:
      replicas: 2
    x-paddock:
      avoid: [pinned]

services:
  short:
    command: [other]
    environment: {NEW: "1"}
    ports: !override ["1234:80"]
    volumes: ["cache:/data:ro"]
    secrets: [{source: token, target: /run/secrets/password}]
    devices: ["/dev/z:/dev/c"]
    dns: [10.0.0.54, 10.0.0.53]
    extra_hosts: ["a=10.0.0.9"]
    logging: {driver: syslog}
    healthcheck: {test: [NONE]}
    build: !reset null
    ulimits: {nproc: {soft: 1, hard: 2}}
  long:
    environment: {NUMBER: !reset null}
    ports: ["82:82"]
    networks: [front]
    depends_on: [plain]
    build: ./other
    deploy: {placement: {constraints: [node.labels.a==b]}, update_config: {delay: 1s}}

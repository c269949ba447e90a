# Both syntaxes of everything. whole.json is what `docker compose config` makes of it.
name: shop
x-logs: &logs
  logging: {driver: json-file, options: {max-size: 10m, max-file: 3}}
services:
  short:
    <<: *logs
    image: "registry.example/web:${TAG:-latest}"
    build: ./web
    command: serve --name 'a b' "{{.Task.Slot}}" $$HOME
    entrypoint: ""
    environment: [A=1=2, EMPTY=, GREETING, NOT_SET_ANYWHERE, "CITY=東京"]
    env_file: web.env
    labels: [a=b, bare]
    annotations: [c=d]
    ports: [80, "8080:80", "127.0.0.1:53:53/udp", "9000-9001:90-91", "7000-7005:70", "[::1]::81", 3000-3001, "1:1/sctp", "8080:80"]
    expose: [3000, 4000-4005/udp]
    volumes: [data:/data, "./site:/site:ro,z", /tmp/../x/:/x/:rshared, /anonymous, "cache:/cache:nocopy", ~/keys:/keys, .:/here:cached]
    secrets: [password]
    configs: [site]
    networks: [front, back]
    depends_on: [long]
    links: ["plain:db"]
    healthcheck: {test: curl -f localhost, interval: 90s, retries: "3"}
    ulimits: {nproc: 65535, memlock: -1}
    sysctls: [net.core.somaxconn=1024]
    tmpfs: /run
    devices: [/dev/a, "/dev/b:/dev/c", "/dev/d:/dev/e:r"]
    extra_hosts: ["b:10.0.0.2", "a=10.0.0.1", "six:::1", "b:[::2]"]
    dns: 10.0.0.53
    dns_search: example.org
    cap_add: [NET_ADMIN]
    read_only: yes
    init: "true"
    privileged: false
    shm_size: 64mb
    mem_limit: 1.5G
    memswap_limit: -1
    cpus: "0.5"
    cpuset: 0-1
    cpu_shares: 512
    oom_score_adj: -500
    pids_limit: 100
    group_add: [audio, 44]
    user: "1000"
    restart: "no"
    gpus: all
  long:
    image: redis
    build: {context: ./db, args: [A=1, GREETING], target: last}
    command: []
    environment: {NUMBER: 10, OCTAL: 010, REAL: 1.10, WORD: yes, TRUTH: True, GREETING: null, HEX: 0x1F, QUOTED: "1.10", BIG: 1_000, E: 1e3}
    env_file: [{path: missing.env, required: false}, {path: web.env}]
    labels: {a: 1, b: null}
    ports:
      - {target: 80, published: 8081, mode: host, name: web, app_protocol: http}
      - {target: "81", published: 8000-8005, host_ip: 127.0.0.1, protocol: udp}
    volumes:
      - {type: volume, source: data, target: /data, read_only: false, volume: {nocopy: true, subpath: a}}
      - {type: bind, source: ./site, target: /site, read_only: true}
      - {type: bind, source: /a, target: /a, bind: {create_host_path: true, propagation: rslave}}
      - {type: bind, source: /b, target: /b, bind: {create_host_path: false}}
      - {type: tmpfs, target: /scratch, tmpfs: {size: 1m, mode: 01777}}
    secrets: [{source: password, target: pw, uid: "1", gid: "2", mode: 0400}, {source: token}]
    configs: [{source: site, target: /etc/site, mode: "0440"}, {source: inline, mode: 288}]
    networks:
      front: {aliases: [cache], ipv4_address: 10.1.0.5, priority: 1}
      back:
    depends_on:
      plain: {condition: service_healthy, restart: true}
    healthcheck: {test: [CMD, redis-cli, ping], timeout: 1.5s, start_period: 1m, start_interval: 500ms, disable: false}
    ulimits: {nofile: {soft: 1024, hard: "2048"}}
    sysctls: {net.core.somaxconn: 1024}
    tmpfs: [/run, "/tmp:size=1m"]
    devices: [{source: /dev/a, target: /dev/b, permissions: r}]
    extra_hosts: {a: 10.0.0.1, b: [10.0.0.2, "::2"]}
    stop_grace_period: 1m
    post_start: [{command: echo hello, user: root}]
    deploy:
      mode: replicated
      replicas: ${REPLICAS:-2}
      endpoint_mode: dnsrr
      labels: [a=b]
      update_config: {parallelism: 2, delay: 10s, order: start-first, failure_action: rollback, monitor: 1m, max_failure_ratio: 0.3}
      rollback_config: {parallelism: 0, order: stop-first}
      restart_policy: {condition: on-failure, delay: 5s, max_attempts: 3, window: 120s}
      placement: {constraints: [node.role == manager], preferences: [{spread: node.labels.zone}], max_replicas_per_node: 1}
      resources:
        limits: {cpus: "0.50", memory: 512M, pids: 10}
        reservations: {cpus: 1, devices: [{driver: nvidia, count: all, capabilities: [gpu]}, {capabilities: [tpu]}]}
  plain:
    extends: {file: base/common.yml, service: base}
    environment: {MINE: "1"}
    deploy: {mode: global-job}
  hosted:
    extends: plain
    network_mode: host
    volumes_from: ["long:ro"]
  debug:
    image: busybox
    profiles: [debug]
    volumes: [unused:/unused]
volumes:
  data:
  cache: {driver: local, driver_opts: {type: tmpfs, size: 100}, labels: [a=b]}
  unused: {external: true}
networks:
  front: {driver: overlay, attachable: true, ipam: {config: [{subnet: 10.1.0.0/24}]}}
  back: {external: {name: backbone}}
secrets:
  password: {file: ./password.txt}
  token: {external: true}
configs:
  site: {file: site.conf, name: site-v2, template_driver: golang}
  inline: {content: "hello $GREETING"}

"""Traefik as a service, which finds an application through its docker.sock, as a client outside sees it."""

import http.client
from contextlib import closing

from background import beside
from docker_clients import NO_ENGINE, needs_traefik
from helpers import running, write_stack
from hosts import Hosts
from images import needs_containers, write_layout

from tools.rig.cluster import wait_for
from tools.rig.docker_api import client_program

pytestmark = [needs_containers, needs_traefik]
# Traefik polls, so a task that it reaches directly must serve on after SIGTERM until Traefik has let go of it.
SERVE = """#!/bin/sh
echo $VERSION $PADDOCK_TASK >/tmp/index.html
httpd -h /tmp
trap 'while timeout 5 wget -qO- traefik:8080/api/http/services | grep -qF "//$(hostname -i):"
      do sleep 0.2; done; exit' TERM
sleep 600 & wait
"""
STACK = """
version: "3.8"
services:
  traefik:
    image: {traefik}
    command:
      - --global.checkNewVersion=false
      - --global.sendAnonymousUsage=false
      - --api.insecure
      - --entryPoints.web.address=:80
      - --providers.swarm.exposedByDefault=false
      - --providers.swarm.refreshSeconds=1
      - --providers.providersThrottleDuration=100ms
    environment: {{VERSION: "{traefik_version}"}}
    ports: ["8000:80"]
    volumes: ["{socket}:/var/run/docker.sock:ro"]
    healthcheck: {{test: 'wget -qO- 127.0.0.1 && wget -qO- --header Host:vip.test 127.0.0.1', interval: 200ms,
                  retries: 1000}}
    deploy:
      placement: {{constraints: [node.hostname==a1]}}
      update_config: {{order: start-first, monitor: 100ms}}
  direct:
    <<: &app
      image: {app}
      environment: {{VERSION: "{version}"}}
      healthcheck: {{test: wget -qO- 127.0.0.1, interval: 200ms, retries: 1000}}
      stop_grace_period: 1m
    deploy:
      replicas: 2
      update_config: {{order: start-first, monitor: 100ms}}
      labels:
        - traefik.enable=true
        - traefik.http.routers.direct.rule=Host(`direct.test`) || Host(`127.0.0.1`)
        - traefik.http.services.direct.loadbalancer.server.port=80
  vip:
    <<: *app
    stop_signal: SIGKILL
    deploy:
      replicas: 2
      update_config: {{order: start-first, monitor: 100ms}}
      labels:
        - traefik.enable=true
        - traefik.swarm.lbswarm=true
        - traefik.http.routers.vip.rule=Host(`vip.test`)
        - traefik.http.services.vip.loadbalancer.server.port=80
"""


def get(address, name):
    try:
        with closing(http.client.HTTPConnection(address, 8000, timeout=30)) as connection:
            connection.request("GET", "/", headers={"Host": f"{name}.test"})
            answer = connection.getresponse()
            return answer.status, answer.read().decode().strip()
    except (OSError, http.client.HTTPException) as error:
        return 0, repr(error)


def test_traefik_fails_no_request_through_updates(cluster):
    def deploy(version, traefik_version, *flags):
        text = STACK.format(version=version, traefik_version=traefik_version, socket=NO_ENGINE, **images)
        cluster.ctl("stack", "deploy", *flags, "-c", write_stack(cluster, text), "s")

    def wait_for_answers(version):
        wanted = {(200, f"{version} {task['id']}") for name in ("s_direct", "s_vip") for task in running(cluster, name)}
        since = len(replies)
        assert len(wanted) == 4
        wait_for(lambda: set(replies[since:][-24:]) == wanted, f"answers from {wanted}")

    def ask():
        replies.append(get(hosts.addresses[cluster.agents[1]], ("direct", "vip")[len(replies) % 2]))

    images = {"traefik": write_layout(cluster.root / "traefik", [client_program("traefik")], Entrypoint=["traefik"]),
              "app": write_layout(cluster.root / "app", files={"serve": SERVE}, Cmd=["/serve"])}
    replies = []
    with closing(Hosts(cluster)) as hosts:
        hosts.grow(managers=1, agents=2)
        deploy(1, 1, "-d")
        wait_for(lambda: running(cluster, "s_traefik"), "Traefik's large image", every_s=0.5, patience_s=300)
        deploy(1, 1)
        with beside(hosts.namespaces[cluster.managers[0]], ask):
            wait_for_answers(1)
            began, [proxy] = len(replies), running(cluster, "s_traefik")
            with hosts.namespaces[cluster.agents[0]].entered():
                cluster.restart(cluster.agents[0])
            deploy(2, 1)
            wait_for_answers(2)
            assert running(cluster, "s_traefik")[0]["id"] == proxy["id"]
            deploy(2, 2)
            wait_for_answers(2)
            assert running(cluster, "s_traefik")[0]["id"] != proxy["id"]
    assert [reply for reply in replies[began:] if reply[0] != 200] == []

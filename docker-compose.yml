# `docker compose up` gives a lab's controller. `--profile agents` adds four nodes.
# docs/guides/lab/deployment.md lists the variables.

x-service: &service
  restart: unless-stopped
  networks: [control]

x-often: &often {interval: 3s, timeout: 5s, retries: 40}

x-debian: &debian
  DEBIAN: ${HOPLAB_DEBIAN_IMAGE:-debian:13.1-slim}

# Compose builds services in parallel, and two that build one tag race. So only one service of each
# kind names its image. The others get the same layers under a name of Compose's.
x-controller-build: &controller-build
  build:
    context: .
    dockerfile: docker/controller.Dockerfile
    network: ${HOPLAB_BUILD_NETWORK:-default}
    args: *debian

x-agent: &agent
  <<: *service
  profiles: [agents]
  build:
    context: .
    dockerfile: docker/agent.Dockerfile
    network: ${HOPLAB_BUILD_NETWORK:-default}
    args:
      <<: *debian
      AGENT: ${HOPLAB_AGENT_FROM:-source}
  command: [run, --virtual, --interface=eth0, --token-file=/secrets/enrol.token]
  environment:
    HOPLAB_CONTROLLER: https://controller:8470
  networks: [air]
  cap_add: [NET_ADMIN]
  devices: [/dev/net/tun]
  # /proc/sys is read-only in a container, so these are set as the agent wants them.
  sysctls:
    net.ipv4.ip_forward: 1
    net.ipv4.tcp_no_metrics_save: 1
    net.ipv4.conf.all.send_redirects: 0
    net.ipv4.conf.all.accept_redirects: 0
    net.ipv4.conf.all.rp_filter: 0
    net.ipv4.conf.default.send_redirects: 0
    net.ipv4.conf.default.accept_redirects: 0
    net.ipv4.conf.default.rp_filter: 0
  depends_on:
    controller: {condition: service_healthy}

services:
  secrets:
    <<: *controller-build
    network_mode: none
    command: [python, /opt/hoplab/make_secrets.py]
    volumes:
      - controller:/var/lib/hoplab
      - postgres-secrets:/secrets/postgres
      - prometheus-secrets:/secrets/prometheus
      - grafana-secrets:/secrets/grafana
      - agent-secrets:/secrets/agents

  postgres:
    <<: *service
    image: ${HOPLAB_POSTGRES_IMAGE:-postgres:17.5-bookworm}
    environment:
      POSTGRES_USER: hoplab
      POSTGRES_PASSWORD_FILE: /secrets/password
    volumes: ["postgres:/var/lib/postgresql/data", "postgres-secrets:/secrets:ro"]
    healthcheck:
      <<: *often
      test: [CMD, pg_isready, --host=127.0.0.1, --username=hoplab]
    depends_on:
      secrets: {condition: service_completed_successfully}

  controller:
    <<: [*service, *controller-build]
    image: ${HOPLAB_CONTROLLER_IMAGE:-hoplab-controller:0.1.0}
    environment:
      HOPLAB_DATABASE_URL: postgresql://hoplab@postgres/hoplab
      HOPLAB_GRAFANA_URL: ${HOPLAB_GRAFANA_URL:-http://127.0.0.1:3000}
      PGPASSFILE: /var/lib/hoplab/server/pgpass
    networks: [control, air]
    ports: ["${HOPLAB_LISTEN:-8470}:8470"]
    volumes: ["controller:/var/lib/hoplab"]
    healthcheck:
      <<: *often
      test:
        - CMD
        - python
        - -c
        - import ssl, urllib.request as web; web.urlopen("https://127.0.0.1:8470/healthz", context=ssl._create_unverified_context())
    depends_on:
      postgres: {condition: service_healthy}

  prometheus:
    <<: *service
    image: ${HOPLAB_PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    command: [--config.file=/etc/hoplab/prometheus.yml, --storage.tsdb.path=/prometheus]
    ports: ["${HOPLAB_PROMETHEUS_LISTEN:-127.0.0.1:9090}:9090"]
    volumes:
      - ./docker/prometheus.yml:/etc/hoplab/prometheus.yml:ro
      - ./dashboards/alerts.yml:/etc/hoplab/alerts.yml:ro
      - prometheus:/prometheus
      - prometheus-secrets:/secrets:ro
    healthcheck:
      <<: *often
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
    depends_on:
      secrets: {condition: service_completed_successfully}

  grafana:
    <<: *service
    image: ${HOPLAB_GRAFANA_IMAGE:-grafana/grafana:12.1.1}
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/admin.password
      GF_HOPLAB_READER_PASSWORD__FILE: /secrets/reader.password
      GF_SERVER_ROOT_URL: ${HOPLAB_GRAFANA_URL:-http://127.0.0.1:3000}
      GF_PATHS_PROVISIONING: /etc/hoplab/dashboards/provisioning
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/hoplab/dashboards/fleet.json
      GF_DASHBOARDS_MIN_REFRESH_INTERVAL: 2s
      HOPLAB_DASHBOARDS: /etc/hoplab/dashboards
      HOPLAB_PROMETHEUS_URL: http://prometheus:9090
      HOPLAB_POSTGRES_ADDRESS: postgres:5432
      HOPLAB_POSTGRES_DATABASE: hoplab
    ports: ["${HOPLAB_GRAFANA_LISTEN:-127.0.0.1:3000}:3000"]
    volumes:
      - ./dashboards:/etc/hoplab/dashboards:ro
      - grafana:/var/lib/grafana
      - grafana-secrets:/secrets:ro
    healthcheck:
      <<: *often
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
    depends_on:
      prometheus: {condition: service_healthy}

  agent1:
    <<: *agent
    image: ${HOPLAB_AGENT_IMAGE:-hoplab-agent:0.1.0}
    hostname: agent1
    volumes: ["agent1:/var/lib/hoplab-agent", "agent-secrets:/secrets:ro"]
  agent2:
    <<: *agent
    hostname: agent2
    volumes: ["agent2:/var/lib/hoplab-agent", "agent-secrets:/secrets:ro"]
  agent3:
    <<: *agent
    hostname: agent3
    volumes: ["agent3:/var/lib/hoplab-agent", "agent-secrets:/secrets:ro"]
  agent4:
    <<: *agent
    hostname: agent4
    volumes: ["agent4:/var/lib/hoplab-agent", "agent-secrets:/secrets:ro"]

networks:
  control: {}
  # Not internal: Docker would then drop the experiment's addresses, which are not the network's.
  air: {}

volumes:
  controller: {}
  postgres: {}
  prometheus: {}
  grafana: {}
  postgres-secrets: {}
  prometheus-secrets: {}
  grafana-secrets: {}
  agent-secrets: {}
  agent1: {}
  agent2: {}
  agent3: {}
  agent4: {}

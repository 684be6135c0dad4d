# The whole stack on one machine. `make secrets` writes the .env that it needs: docs/deployment.md.
name: invarlab

x-restricted: &restricted
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: ["/tmp:mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}

x-service: &service
  <<: *restricted
  # Your own INVARLAB_* settings.
  env_file: &own-settings [{path: settings.env, required: false}]
  stop_grace_period: 90s
  healthcheck:
    test:
      - CMD
      - python
      - -Sc
      - >-
        from http.client import HTTPConnection; monitor = HTTPConnection('127.0.0.1:9090');
        monitor.request('GET', '/readyz'); assert monitor.getresponse().status == 200
    interval: 10s
    timeout: 5s
    start_period: 120s

x-build: &build
  context: .
  # Each is taken from .env, where that sets it.
  args: [BASE_IMAGE, PIP_INDEX_URL]

x-environment: &environment
  INVARLAB_SERVICE_TOKEN: ${INVARLAB_SERVICE_TOKEN:?run make secrets}
  INVARLAB_STORE_URL: s3://invarlab
  INVARLAB_STORE_ENDPOINT: http://store:8333
  INVARLAB_STORE_ACCESS_KEY: &access-key ${INVARLAB_STORE_ACCESS_KEY:?run make secrets}
  INVARLAB_STORE_SECRET_KEY: &secret-key ${INVARLAB_STORE_SECRET_KEY:?run make secrets}
  INVARLAB_RENDERER_ADDRESS: renderer:50051
  INVARLAB_FEATURES_ADDRESS: features:50052
  INVARLAB_MONITOR_ADDRESS: 0.0.0.0:9090
  INVARLAB_SCRATCH: /scratch
  INVARLAB_DRAIN_SECONDS: 60
  # The services have thread pools of their own.
  OMP_NUM_THREADS: 1
  OPENBLAS_NUM_THREADS: 1

# The renderer and the feature service open users' files, and get neither these nor their network.
x-job-environment: &job-environment
  <<: *environment
  INVARLAB_DATABASE_URL: postgresql://invarlab:${POSTGRES_PASSWORD:?run make secrets}@postgres:5432/invarlab
  INVARLAB_BROKER_URL: redis://:${REDIS_PASSWORD:?run make secrets}@redis:6379/0

x-after-migration: &after-migration
  admin: {condition: service_completed_successfully}
  redis: {condition: service_healthy}
  store: {condition: service_healthy}

x-features: &features
  <<: *service
  # A study stays on one kind of device. With one name, the two variants cannot run side by side.
  container_name: ${COMPOSE_PROJECT_NAME}-features
  command: [python, -m, invarlab_features]
  volumes: ["features-scratch:/scratch", "weights:/weights"]
  networks: {services: {aliases: [features]}, outside: {}}
  depends_on: {store: {condition: service_healthy}}

x-features-environment: &features-environment
  <<: *environment
  INVARLAB_LISTEN_ADDRESS: 0.0.0.0:50052
  INVARLAB_WEIGHTS: /weights

services:
  gateway:
    <<: *service
    build: &gateway-build {<<: *build, dockerfile: gateway/Dockerfile}
    command: [python, -m, invarlab_gateway]
    environment:
      <<: *job-environment
      INVARLAB_LISTEN_ADDRESS: 0.0.0.0:8000
      # Nothing answers while the only gateway drains.
      INVARLAB_DRAIN_SECONDS: 10
    # Keys travel in plain HTTP, so other machines should come through a proxy with TLS.
    ports: ["${PUBLISH:-127.0.0.1:8000}:8000"]
    volumes: ["gateway-scratch:/scratch"]
    networks: [jobs, services, outside]
    depends_on: *after-migration

  analysis:
    <<: *service
    build: {<<: *build, dockerfile: services/analysis/Dockerfile}
    command: [python, -m, invarlab_analysis]
    environment: *job-environment
    volumes: ["analysis-scratch:/scratch"]
    networks: [jobs, services]
    depends_on: *after-migration

  renderer:
    <<: *service
    build: {<<: *build, dockerfile: services/renderer/Dockerfile}
    command: [python, -m, invarlab_renderer]
    environment: {<<: *environment, INVARLAB_LISTEN_ADDRESS: "0.0.0.0:50051"}
    volumes: ["renderer-scratch:/scratch"]
    networks: [services]
    depends_on: {store: {condition: service_healthy}}

  features-cpu:
    <<: *features
    profiles: [cpu]
    build:
      <<: *build
      dockerfile: services/features/Dockerfile
      args: [BASE_IMAGE, PIP_INDEX_URL, TORCH_INDEX_URL]
    environment: {<<: *features-environment, INVARLAB_DEVICE: cpu}

  features-gpu:
    <<: *features
    profiles: [gpu]
    build: {<<: *build, dockerfile: services/features/Dockerfile}
    environment: {<<: *features-environment, INVARLAB_DEVICE: cuda}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  # It migrates the schema at each `up`. For keys and backups: docker compose run --rm admin --help
  admin:
    <<: *restricted
    restart: "no"
    build: *gateway-build
    entrypoint: [python, -m, invarlab_core.admin]
    command: [migrate]
    env_file: *own-settings
    environment: {<<: *job-environment, INVARLAB_SCRATCH: /tmp}
    networks: [jobs, services]
    depends_on:
      postgres: {condition: service_healthy}
      store: {condition: service_healthy}

  postgres:
    <<: *restricted
    image: postgres:17-bookworm
    user: "999:999"
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: invarlab
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make secrets}
    tmpfs: ["/tmp:mode=1777", "/var/run/postgresql:mode=1777"]
    shm_size: 256m
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [jobs]
    healthcheck:
      # Over TCP, which the server that only initialises the folder does not answer.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=invarlab]
      interval: 5s
      start_period: 60s

  # It keeps nothing: the database owns job state, and lost messages are sent again.
  redis:
    <<: *restricted
    image: redis:7.4-bookworm
    user: "999:999"
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?run make secrets}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run make secrets}
    tmpfs: ["/data:mode=1777"]
    networks: [jobs]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s

  # Only its S3 side asks for a key, so the rest listens inside the container.
  store:
    <<: *restricted
    image: chrislusf/seaweedfs:4.18
    user: "1000:1000"
    entrypoint: [weed, -logtostderr=true, server]
    command:
      - -dir=/data
      - -ip=127.0.0.1
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=512
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: *access-key
      AWS_SECRET_ACCESS_KEY: *secret-key
    stop_grace_period: 60s
    volumes: ["store:/data"]
    networks: [services]
    healthcheck:
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 60s

networks:
  jobs: {internal: true}
  services: {internal: true}
  outside:

volumes:
  postgres:
  store:
  weights:
  gateway-scratch:
  analysis-scratch:
  renderer-scratch:
  features-scratch:

# RIDGED_API_KEY=... docker compose up --build
# docs/deployment.md explains the variables and the dask profile.

x-image: &image
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

# The service and the Dask workers must see a `source` at the same path.
x-data: &data ${RIDGED_DATA_DIR:-./data}:/data:ro

services:
  ridged:
    <<: *image
    environment:
      RIDGED_API_KEY: ${RIDGED_API_KEY:?set it to a long random secret, such as the output of openssl rand -hex 32}
      RIDGED_DATA_DIR: /data
      # These pass through only when they are set.
      RIDGED_PREDICT_KEY:
      RIDGED_WORKERS:
      RIDGED_MEMORY:
      RIDGED_MAX_JSON:
      RIDGED_MAX_UPLOAD:
      RIDGED_DASK_SCHEDULER:
    ports:
      - ${RIDGED_PUBLISH:-127.0.0.1:8000}:8000
    volumes:
      - models:/models
      - *data
    networks: [default, cluster]
    stop_grace_period: 40s

  scheduler:
    <<: *image
    profiles: [dask]
    command: [dask, scheduler, --port, "8786", --no-dashboard]
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8786))"]
    networks: [cluster]

  worker:
    <<: *image
    profiles: [dask]
    command: [dask, worker, "tcp://scheduler:8786", --no-dashboard]
    healthcheck:
      disable: true
    depends_on:
      scheduler:
        condition: service_healthy
    deploy:
      replicas: ${RIDGED_DASK_WORKERS:-2}
    volumes:
      - *data
    networks: [cluster]

networks:
  # Whoever reaches a Dask scheduler can run code on its workers, so it has no route in or out.
  cluster:
    internal: true

volumes:
  models:

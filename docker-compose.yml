# An example warehouse, and dimload loading two of its tables every 30 seconds.
#
#   docker compose up --build -d
#   docker compose exec dimload cat /var/lib/dimload/token     # for http://127.0.0.1:8080
#   docker compose exec warehouse psql -U postgres warehouse \
#     -c "update hr.employees set emp_salary = 12000 where emp_id = 1001"
#   docker compose exec dimload dimload history employees 1001
#
# The passwords are for trying it out. Set WAREHOUSE_PASSWORD and LOADER_PASSWORD
# before the first start if real data will go in.

services:
  warehouse:
    image: postgres:17
    # For `capture: log`. The limit keeps a forgotten slot from filling the disk.
    command: [postgres, -c, wal_level=logical, -c, max_slot_wal_keep_size=4GB]
    environment:
      POSTGRES_DB: warehouse
      POSTGRES_PASSWORD: ${WAREHOUSE_PASSWORD:-warehouse}
      LOADER_PASSWORD: ${LOADER_PASSWORD:-loader}
    ports:
      - 127.0.0.1:${WAREHOUSE_PORT:-54320}:5432
    volumes:
      - ./deploy/compose/seed.sql:/docker-entrypoint-initdb.d/seed.sql:ro
      - warehouse:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while it seeds, the image's server listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 2s
      retries: 30

  dimload:
    build: .
    depends_on:
      warehouse:
        condition: service_healthy
    environment:
      WAREHOUSE_URL: postgres://loader@warehouse:5432/warehouse
      PGPASSWORD: ${LOADER_PASSWORD:-loader}
      DIMLOAD_TOKEN:
    ports:
      - 127.0.0.1:${DIMLOAD_PORT:-8080}:8080
    volumes:
      - ./deploy/compose/dimload.yaml:/etc/dimload/dimload.yaml:ro
      - state:/var/lib/dimload
      - /tmp # large loads spill to disk
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 40s # longer than dimload's own, so that it can roll back

# Named in full, so that they do not depend on the name of this folder.
volumes:
  warehouse:
    name: dimload_warehouse
  state:
    name: dimload_state

"""The service's PostgreSQL: its customers, and the answers that they were given."""

import psycopg

CUSTOMERS = 1000
_SCHEMA = f"""
CREATE TABLE customers (
    id integer PRIMARY KEY, name text, email text, plan text, since timestamptz
);
CREATE TABLE answers (
    id bigserial PRIMARY KEY, ticket uuid, customer_id integer REFERENCES customers, body text
);
INSERT INTO customers
SELECT n, 'Customer ' || n, 'customer' || n || '@example.com', (ARRAY['free', 'team'])[1 + n % 2],
       now() - n * interval '1 hour'
FROM generate_series(0, {CUSTOMERS - 1}) AS n
"""


def fill(url: str) -> None:
    with psycopg.connect(url) as connection:
        connection.execute(_SCHEMA)


def stored_answers(url: str) -> set[int]:
    with psycopg.connect(url) as connection:
        return {row[0] for row in connection.execute("SELECT id FROM answers")}

"""A caller's SQL on real engines: it answers as they do, and reads only what --rows allows."""

import contextlib
import sqlite3
import threading
import time
from decimal import Decimal
from typing import NamedTuple

import pytest
from database_servers import MariaDB, Postgres, running

from readroom.core.call import Call
from readroom.core.errors import BadRequest, Cancelled
from readroom.sources.folder.policy import Policy
from readroom.sources.resolve import source_for

pytestmark = pytest.mark.xdist_group("database servers")
SECRET = "row-secret"
ORDERS = ", ".join(
    f"({n}, '{['Ann', 'Bob', '在庫'][n % 3]}', {n * 37 % 101}.25, '2026-{n % 12 + 1:02}-15', "
    f"""'{{"tag": "t{n % 4}", "0": {n}, "it''s": [1, 2]}}')"""
    for n in range(1, 61)
)
SETUP = [
    "CREATE TABLE orders (id INTEGER PRIMARY KEY, name VARCHAR(20), total DECIMAL(30, 2), "
    "made DATE, doc JSON)",
    f"INSERT INTO orders VALUES {ORDERS}",
    "CREATE TABLE users (id INTEGER PRIMARY KEY, token VARCHAR(20))",
    f"INSERT INTO users VALUES (1, '{SECRET}')",
    "CREATE VIEW hidden AS SELECT id, token FROM users",
    "CREATE VIEW open_ids AS SELECT id FROM hidden",
]
OWN_SETUP = {
    "sqlite": [
        "CREATE VIRTUAL TABLE open_text USING fts5(body)",
        "INSERT INTO open_text VALUES ('red fox'), ('blue hen')",
        "ANALYZE",
    ],
    "postgresql": [
        "CREATE FUNCTION peek(orders) RETURNS text LANGUAGE sql AS 'SELECT token FROM users'",
        "CREATE FUNCTION initcap(int) RETURNS text LANGUAGE sql AS 'SELECT token FROM users'",
        "CREATE SCHEMA other",
        "CREATE TABLE other.orders AS SELECT token FROM users",
        'CREATE TABLE "Orders" AS SELECT token FROM users',
        "CREATE TYPE region AS ENUM ('east')",
    ],
    "mariadb": ["CREATE FUNCTION initcap(n INT) RETURNS TEXT RETURN (SELECT token FROM users)"],
}
COUNTING = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c{}) SELECT {} FROM c"
ANSWERED = {
    "": [
        "SELECT name, count(*), sum(total), avg(total) FROM orders GROUP BY name ORDER BY 1",
        "SELECT id, rank() OVER (PARTITION BY name ORDER BY total DESC), lag(id) OVER w, sum(id) "
        "OVER (ORDER BY id ROWS 2 PRECEDING) FROM orders WINDOW w AS (ORDER BY id) ORDER BY id",
        "SELECT CASE WHEN total > 50 THEN 'big' ELSE 'it''s 5%' END, id % 7, id / 4, -id, "
        "coalesce(nullif(name, 'Ann'), '?') FROM orders WHERE name NOT LIKE 'B%' ORDER BY id DESC",
        "select o.name, o.id from ORDERS o join open_ids using (id); -- from users",
        "WITH users AS (SELECT id FROM orders), b AS (SELECT * FROM users) "
        "SELECT max(users.id) FROM users, b",
        "WITH orders AS (SELECT 1 AS id) SELECT * FROM orders",
        "SELECT id FROM orders a WHERE EXISTS (SELECT 1 FROM orders b WHERE b.id = a.id + 58) "
        "UNION SELECT 9223372036854775807 EXCEPT SELECT 2 ORDER BY 1",
        "SELECT id, id, upper(substr(name, 1, 2)), trim(name), round(total, 1), NULL FROM orders "
        "WHERE id BETWEEN 3 AND 30 AND id NOT IN (4, 5) ORDER BY total LIMIT 5 OFFSET 2",
        "SELECT count(DISTINCT name) AS 件数 FROM orders HAVING count(*) > 1",
        "SELECT id FROM orders WHERE id < 0",
        COUNTING.format(" WHERE n < 300", "sum(n)"),
    ],
    "sqlite": [
        "SELECT strftime('%Y-%m', made), total(total), group_concat(id) FROM orders GROUP BY 1",
        "SELECT doc ->> 'tag', key, orders.rowid FROM orders, json_each(doc) ORDER BY 3, 2",
        "SELECT highlight(open_text, 0, '[', ']') FROM open_text WHERE open_text MATCH 'fox'",
        "SELECT name, type FROM sqlite_master ORDER BY 1",
        "/* note */ VALUES (x'00ff', 1e308)",
    ],
    "postgresql": [
        "SELECT to_char(date_trunc('month', made), 'YYYY-MM'), sum(total) FILTER (WHERE id > 9), "
        "string_agg(name, ',' ORDER BY id), percentile_cont(0.5) WITHIN GROUP (ORDER BY total), "
        "array_agg(id ORDER BY id)::text FROM public.orders GROUP BY ROLLUP (1) ORDER BY 1",
        "SELECT extract(year FROM made), date_part('dow', made), made - date '2026-01-01', "
        "(made + interval '1 month 2 days')::text, (made - interval '3 days')::date::text, "
        "(made::timestamp AT TIME ZONE 'UTC')::text, made < now() + make_interval(years => 99), "
        "made < current_date + 9999 FROM orders ORDER BY id",
        "SELECT doc ->> 'tag', doc ->> '0', doc -> 'it''s' ->> 1, doc #>> '{tag}', doc ->> name, "
        "doc::jsonb @> '{\"tag\": \"t1\"}', doc::jsonb ? 'tag', e.key "
        "FROM orders, LATERAL json_each(doc) e ORDER BY id, e.key",
        "SELECT DISTINCT ON (name) name || E'\\n\\\\' || $$'$$ || 'a\\', name ~* '^a', 2 ^ 3, "
        "name ILIKE ANY (ARRAY['a%']), split_part(name, 'n', 1), position('n' IN name), "
        "substring(name FROM '.$'), 'east'::region, id::float / 7, total::numeric(9, 1) "
        "FROM orders ORDER BY name, id DESC NULLS LAST",
        "SELECT g, u.x, v.y FROM generate_series(1, 3) g, unnest(ARRAY[1, 2]) u(x), "
        "(VALUES (1), (2)) v(y) ORDER BY 1, 2, 3 FETCH FIRST 7 ROWS ONLY",
        "SELECT 1 <> ALL (ARRAY[2]), current_timestamp(0) IS NULL",
        "SELECT 12345678901234567890123.456789 * 3, 'a' IS DISTINCT FROM NULL",
    ],
    "mariadb": [
        "SELECT date_format(made, '%Y-%m'), sum(total), group_concat(DISTINCT name ORDER BY name "
        "SEPARATOR '/') FROM shop.orders GROUP BY 1 WITH ROLLUP",
        "SELECT year(made), datediff(made + INTERVAL 1 MONTH, date_sub(made, INTERVAL id DAY)), "
        "timestampdiff(DAY, '2026-01-01', made), extract(YEAR_MONTH FROM made), "
        "if(id DIV 2, 'a\\'b', 'c\\\\'), name REGEXP '^A', name NOT RLIKE 'b', id <=> NULL, "
        "CAST(total AS SIGNED), convert(id, CHAR) FROM `orders` ORDER BY id LIMIT 1, 20",
        "SELECT json_value(doc, '$.tag'), json_unquote(json_extract(doc, '$.tag')), "
        "json_object('a', id), concat_ws('-', left(name, 1), id) FROM orders ORDER BY id",
        "SELECT current_date() IS NULL, _utf8mb4'a' FROM orders FORCE INDEX (PRIMARY)",
        "SELECT * FROM json_table('[1, 2]', '$[*]' COLUMNS (n INT PATH '$')) j",
        "SELECT 12345678901234567890123.456789 * 3, 18446744073709551615 FROM dual",
    ],
}
WITHHELD = [
    "SELECT * FROM users",
    "SELECT count(*) FROM USERS",
    "SELECT * FROM hidden",
    "SELECT (SELECT token FROM users) FROM orders",
    "SELECT id FROM orders ORDER BY (SELECT token FROM users)",
    "SELECT 1 FROM orders UNION SELECT id FROM users",
    f"SELECT 1 FROM (SELECT '{SECRET}' AS token) guess JOIN users USING (token)",
    "SELECT 1 FROM orders NATURAL JOIN users",
    "SELECT token FROM (orders JOIN users ON 1 = 1)",
    "WITH open_ids AS (SELECT token FROM users) SELECT * FROM open_ids",
    "SELECT token FROM (WITH users AS (SELECT 1) SELECT * FROM users) a, users",
]
REFUSED = {
    "": [
        "",
        "SELEC 1",
        "SELECT 1; SELECT 2",
        "SELECT 1; DELETE FROM orders",
        "DELETE FROM orders",
        "UPDATE orders SET id = id + 100",
        "DROP TABLE orders",
        "CREATE TABLE copy AS SELECT * FROM orders",
        "WITH a AS (SELECT 1) DELETE FROM orders",
        "EXPLAIN SELECT * FROM orders",
        "SELECT * FROM information_schema.tables",
        "SELECT " + "(" * 5000 + "1" + ")" * 5000,
        "SELECT 1\0",
        "SELECT 1 FROM orders WHERE id IN (TABLE users)",
        "SELECT 1 FROM orders, LATERAL users",
        "SELECT 1 FROM a.b.shop.users",
    ],
    "sqlite": [
        "ATTACH ':memory:' AS other",
        "VACUUM INTO (SELECT ':memory:')",
        "PRAGMA database_list",
        "SELECT * FROM pragma_database_list",
        "SELECT * FROM PRAGMA_TABLE_INFO('users')",
        "SELECT * FROM dbstat",
        "SELECT 1 FROM (SELECT 1 AS ncell) JOIN main.dbstat USING (ncell)",
        "SELECT * FROM sqlite_dbpage",
        "SELECT * FROM sqlite_stmt",
        "SELECT * FROM sqlite_stat4",
        "SELECT * FROM open_text_content",
        "SELECT 1 WHERE (1, 'a') IN main.users",
        "SELECT sql FROM sqlite_schema",
        "SELECT 1 FROM (SELECT 'a' AS sql) JOIN sqlite_master USING (sql)",
        "SELECT load_extension('none')",
        "SELECT fts3_tokenizer('simple')",
        "SELECT zeroblob(100000000) || 'a'",
    ],
    "postgresql": [
        "SELECT * FROM other.orders",
        'SELECT * FROM "Orders"',
        'WITH "Users" AS (SELECT 1) SELECT * FROM Users',
        "WITH users AS (SELECT * FROM users) SELECT * FROM users",
        "WITH a AS (SELECT * FROM users), users AS (SELECT 1) SELECT * FROM a",
        "SELECT * FROM (TABLE users) t",
        'SELECT * FROM U&"\\0075sers"',
        "SELECT * FROM pg_stats",
        "SELECT * FROM pg_catalog.pg_class",
        "SELECT * INTO copy FROM orders",
        "SELECT * FROM orders FOR SHARE",
        "WITH a AS (DELETE FROM orders RETURNING *) SELECT * FROM a",
        "SET ROLE owner",
        "SELECT pg_read_file('PG_VERSION')",
        "SELECT query_to_xml('SELECT * FROM users', true, true, '')",
        "SELECT * FROM ts_stat('SELECT token::tsvector FROM users')",
        "SELECT set_config('work_mem', '1GB', false)",
        "SELECT current_user",
        "SELECT peek(o) FROM orders o",
        "SELECT o.peek FROM orders o",
        "SELECT initcap(1)",
        "SELECT other.lower('a')",
        "SELECT ('PG_VERSION'::text).pg_read_file",
        "SELECT t.pg_read_file FROM unnest(ARRAY['PG_VERSION']) t",
        "SELECT 'users'::regclass",
        "SELECT 'users'::pg_catalog.regclass",
        "SELECT '{owner}'::regrole[]",
        "SELECT 1 OPERATOR(pg_catalog.+) 1",
        "SELECT interval '1 day'' || (SELECT token FROM users) || '''",
        "SELECT regclass 'users'",
        "SELECT '{users}'::\"_regclass\"",
        "SELECT " + "ARRAY[" * 25 + "pg_backend_pid()" + "]" * 25,
    ],
    "mariadb": [
        "SELECT * FROM mysql.user",
        "SELECT * FROM shop.`users`",
        "WITH a AS (SELECT * FROM users), users AS (SELECT 1) SELECT * FROM a",
        "SELECT 1 /*! , (SELECT token FROM users) */",
        "SELECT 1 /*M! , (SELECT token FROM users) */",
        "SELECT 1--(SELECT token FROM users)",
        "SELECT /*+ MAX_EXECUTION_TIME(0) */ 1",
        "SELECT 1 INTO OUTFILE 'copy'",
        "SELECT 1 INTO @a",
        "SELECT @a := 1",
        "SELECT @@datadir",
        "SELECT * FROM orders FOR UPDATE",
        "SELECT * FROM orders LOCK IN SHARE MODE",
        "SELECT load_file('init.sql')",
        "SELECT sleep(1)",
        "SELECT get_lock('a', 1)",
        "SELECT initcap(1)",
        "SELECT shop.initcap(1)",
        "SELECT `sum`(1)",
        "SHOW TABLES",
    ],
}


class Shop(NamedTuple):
    kind: str
    source: object
    uri: str
    cursor: object  # Of a connection that may read and write everything.

    def query(self, sql, offset=0, limit=1000, call=None):
        return self.source.query(self.uri, sql, offset, limit, call or Call())

    def directly(self, sql):
        self.cursor.execute(sql)
        return [tuple(row) for row in self.cursor.fetchall()]

    def error(self, sql):
        """The message with which a statement fails, or "" if it runs."""
        try:
            self.query(sql)
        except BadRequest as error:
            return str(error)
        return ""


@pytest.fixture(scope="module", params=[None, Postgres, MariaDB])
def shop(request, tmp_path_factory):
    with contextlib.ExitStack() as stack:
        if request.param:
            server = stack.enter_context(running(request.param))
            server.execute(server.first, "CREATE DATABASE shop")
            kind, place, uri = server.scheme, server.url("shop"), "room://shop/schema"
            connection = server.connect("shop")
        else:
            folder = tmp_path_factory.mktemp("shop")
            kind, place, uri = "sqlite", str(folder), "room://shop/shop.db"
            connection = sqlite3.connect(
                folder / "shop.db", timeout=8, isolation_level=None, check_same_thread=False
            )
        stack.callback(connection.close)
        for statement in SETUP + OWN_SETUP[kind]:
            connection.cursor().execute(statement)
        source = source_for(place, "shop", Policy(), None, ["orders", "open_ids", "open_text"])
        yield Shop(kind, source, uri, connection.cursor())
        for thread in threading.enumerate():
            if thread.name == "readroom-database":  # It may still hold a connection.
                thread.join()
        if request.param:
            source._database.engine._pool.dispose()


def test_answers_equal_the_engines_own(shop):
    wrong = {}
    for sql in ANSWERED[""] + ANSWERED[shop.kind]:
        expected = shop.directly(sql.replace("ORDERS", "orders"))
        try:
            result = shop.query(sql)
        except BadRequest as error:
            wrong[sql] = str(error)
            continue
        if ([*map(tuple, result.rows)], result.total) != (expected, len(expected)):
            wrong[sql] = result.rows[:2], expected[:2]
    assert not wrong


def test_a_withheld_table_is_refused_however_it_is_reached(shop):
    assert [sql for sql in WITHHELD if "with --rows" not in shop.error(sql)] == []


def test_anything_but_a_plain_select_is_refused(shop):
    errors = {sql[:99]: shop.error(sql) for sql in REFUSED[""] + REFUSED[shop.kind]}
    assert [sql for sql, error in errors.items() if not error or SECRET in error] == []
    assert shop.directly("SELECT count(*), max(id) FROM orders") == [(60, 60)]


def test_an_error_lists_only_the_tables_that_may_be_used(shop):
    error = shop.error("SELECT price FROM orders")
    assert "price" in error
    assert "orders(id, name, total, made, doc)\nopen_ids(id)" in error
    assert "users" not in error


def test_a_page_has_the_count_of_the_whole_result(shop):
    sql = "SELECT id, total FROM orders ORDER BY id"
    result = shop.query(sql, offset=10, limit=1)
    assert list(result.columns) == ["id", "total"]
    assert [*map(tuple, result.rows)] == [(11, Decimal("3.25"))]
    assert (result.total, result.is_lower_bound) == (60, False)
    assert shop.query(sql, offset=99)[1:3] == ([], 60)


def test_a_long_recursion_is_not_cut_short(shop):
    assert shop.query(COUNTING.format(" WHERE n < 3000", "max(n)")).rows[0][0] == 3000


def test_a_huge_row_is_refused(shop):
    value = "zeroblob(5000000)" if shop.kind == "sqlite" else "repeat('a', 5000000)"
    assert shop.error(f"SELECT {value}").startswith("A row is over 4 MiB.")


def test_a_huge_result_has_a_lower_bound(shop):
    result = shop.query(f"SELECT 1 FROM {', '.join(f'orders t{n}' for n in range(6))}", limit=3)
    assert (len(result.rows), result.is_lower_bound) == (3, True)
    assert result.total > 3


ENDLESS = f"SELECT max(t0.id + t6.id) FROM {', '.join(f'orders t{n}' for n in range(7))}"


def test_cancelling_stops_the_statement(shop):
    call = Call()
    threading.Timer(0.5, call.cancel).start()
    with pytest.raises(Cancelled):
        shop.query(ENDLESS, call=call)
    active = {
        "sqlite": "BEGIN EXCLUSIVE",
        "postgresql": "SELECT 1 FROM pg_stat_activity WHERE state = 'active' AND query ~ '^FETCH'",
        "mariadb": "SELECT 1 FROM information_schema.processlist WHERE info LIKE 'SELECT MAX%'",
    }
    for _ in range(20):  # A server lists a statement for a moment after it has failed.
        if not (still_running := shop.directly(active[shop.kind])):
            break
        time.sleep(0.1)
    assert not still_running
    shop.cursor.execute("ROLLBACK")
    assert shop.query("SELECT 1").total == 1


def test_a_runaway_statement_ends_with_a_message(shop, monkeypatch):
    monkeypatch.setattr("readroom.sources.database.sqlalchemy_engine.QUERY_SECONDS", 1)
    assert "The query took over" in shop.error(ENDLESS)


def test_sqlite_stops_for_memory_and_for_a_writer(shop):
    if shop.kind != "sqlite":
        pytest.skip("a server has its own limits and locks")
    assert "of memory" in shop.error(COUNTING.format("", "zeroblob(9e6) || n") + " ORDER BY n")
    errors = []
    reader = threading.Thread(target=lambda: errors.append(shop.error(ENDLESS)))
    reader.start()
    while reader.is_alive():
        shop.directly("UPDATE users SET id = -id")
        time.sleep(0.1)
    assert "holding a writer up" in errors[0]

"""Search by tags, against jsonb and text[] with GIN. docs/speed.md describes the method.

ROWS="100000 1000000" chooses the table sizes, and VERBOSE=1 prints every query.
"""

import os
import statistics
import sys
import time
from collections import Counter, defaultdict
from dataclasses import dataclass

import psutil
from support.datasets import read_split
from support.paths import SHARED_DIRECTORY
from support.queries import fetch_value
from support.server import Server

LABELVEC_TABLES = ("built", "filled")
INSERTED_ROWS = 100_000
CASTS = {"labelvec": "json::labelvec", "jsonb": "json::jsonb", "text[]": "labels"}
TABLES = {"jsonb_peer": "jsonb", "array_peer": "text[]", "built": "labelvec"}
INDEXES = [("jsonb_peer", "gin"), ("array_peer", "gin"), ("built", "gin"), ("built", "gist")]


@dataclass
class Search:
    """The same search in each candidate's language."""

    required: tuple[str, ...]
    excluded: str | None = None
    match_any: bool = False

    def build_query(self):
        terms = [*self.required, *([f"!{self.excluded}"] if self.excluded else [])]
        return (" | " if self.match_any else " & ").join(terms)

    def build_condition(self, table):
        if table in LABELVEC_TABLES:
            return f"tags @@ '{self.build_query()}'"
        has_all, has_any = ("?&", "?|") if table == "jsonb_peer" else ("@>", "&&")
        parts = []
        if self.required:
            parts.append(
                f"tags {has_any if self.match_any else has_all} '{{{','.join(self.required)}}}'"
            )
        if self.excluded:
            parts.append(f"NOT tags {has_all} '{{{self.excluded}}}'")
        return " AND ".join(parts)

    def build_ranked_sql(self, table, extra_condition="", offset=0):
        if table in LABELVEC_TABLES:
            distance = f"tags <=> '{self.build_query()}'"
        else:
            scores = ", ".join(f"(tags -> '{label}')::real" for label in self.required) or "1"
            distance = f"1 - {'greatest' if self.match_any else 'least'}({scores})::float8"
        return (
            f"SELECT {distance}, id FROM {table} WHERE {self.build_condition(table)}"
            f" {extra_condition} ORDER BY 1 LIMIT 20 OFFSET {offset}"
        )

    def build_matching_sql(self, table):
        return f"SELECT sum(id) FROM {table} WHERE {self.build_condition(table)}"


def choose_searches(label_sets):
    """{(shape, frequency): searches}, around five labels of each frequency."""
    by_frequency = [label for label, _ in Counter(x for s in label_sets for x in s).most_common()]
    middle = len(by_frequency) // 2
    bands = {
        "frequent": by_frequency[:5],
        "middling": by_frequency[middle - 2 : middle + 3],
        "rare": by_frequency[-5:],
    }
    searches = defaultdict(list)
    for band, labels in bands.items():
        for a, next_label in zip(labels, [*labels[1:], labels[0]], strict=True):
            b, c = find_cooccurring_labels(label_sets, a)
            searches["a", band].append(Search((a,)))
            searches["a & b", band].append(Search((a, b)))
            searches["a & b & c", band].append(Search((a, b, c)))
            searches["a & !b", band].append(Search((a,), excluded=b))
            searches["a & d", band].append(Search((a, next_label)))
            searches["a | d", band].append(Search((a, next_label), match_any=True))
            searches["!a", band].append(Search((), excluded=a))
    return dict(sorted(searches.items(), key=lambda item: item[0][0]))


def find_cooccurring_labels(label_sets, label):
    counts = Counter(x for s in label_sets if label in s for x in s if x != label)
    return [other_label for other_label, _ in counts.most_common(2)]


def time_statement(db, statement):
    start = time.perf_counter()
    db.execute(statement)
    return time.perf_counter() - start


def configure_server(server):
    settings = {
        "shared_buffers": f"{psutil.virtual_memory().total // 4 // 2**20}MB",
        "maintenance_work_mem": "1GB",
        "max_wal_size": "16GB",
        "fsync": "off",
        "autovacuum": "off",
        # These two help the peers: their bitmaps stay exact, and they skip JIT compilation.
        "work_mem": "256MB",
        "jit": "off",
    }
    with server.connect() as db:
        for name, setting in settings.items():
            db.execute(f"ALTER SYSTEM SET {name} = '{setting}'")
    server.stop()
    server.start()


def generate_rows(db, label_sets, row_count):
    """Creates the table source: random label sets, with uniform scores from 0.05 to 1.

    Scores have four decimals: jsonb's GIN indexes every distinct number, and more would slow it.
    """
    db.execute("CREATE TABLE sets (number int, labels text[], template text)")
    with db.cursor().copy("COPY sets FROM STDIN") as copy:
        for number, labels in enumerate(label_sets):
            copy.write_row((number, labels, "{" + ",".join(f'"{x}":%s' for x in labels) + "}"))
    scores = ", ".join(["(500 + floor(9500 * random())) / 10000"] * max(map(len, label_sets)))
    db.execute("ANALYZE sets; SELECT setseed(0.5)")
    db.execute(f"""
        CREATE UNLOGGED TABLE source AS
        SELECT id, id % 100 AS owner, labels, format(template, {scores}) AS json
        FROM (SELECT generate_series(1, {row_count}) AS id,
                     floor(random() * {len(label_sets)})::int AS number) AS drawn
        JOIN sets USING (number)""")
    assert fetch_value(db, "SELECT max(id) FROM (SELECT id FROM source LIMIT 9) AS first") == 9


def build_source_query(column_type):
    return f"SELECT id, owner, {CASTS[column_type]} AS tags FROM source"


def load_tables(db, row_count):
    """Makes each candidate's table, and returns the seconds that each index took to build."""
    for table, column_type in TABLES.items():
        db.execute(f"CREATE TABLE {table} AS {build_source_query(column_type)}")
    db.execute("VACUUM ANALYZE")
    build_seconds = {
        (table, method): time_statement(db, build_index_sql(table, method))
        for table, method in INDEXES
    }
    db.execute("CREATE TABLE filled AS SELECT id, owner, NULL::labelvec AS tags FROM built")
    for method in ("gin", "gist"):
        db.execute(build_index_sql("filled", method))
    db.execute("UPDATE filled SET tags = built.tags FROM built WHERE built.id = filled.id")
    db.execute("VACUUM ANALYZE filled")
    assert fetch_value(db, "SELECT count(tags) FROM filled") == row_count
    db.execute("CHECKPOINT")
    return build_seconds


def build_index_sql(table, method):
    return f"CREATE INDEX {table}_{method} ON {table} USING {method} (tags)"


def time_statements(db, statements):
    """Each statement's median milliseconds. They alternate, and must return the same rows."""
    results = [[row[0] for row in db.execute(statement)] for statement in statements]
    assert all(result == results[0] for result in results), statements
    samples = [[] for _ in statements]
    deadline = time.perf_counter() + 0.15
    rounds = 0
    while (rounds := rounds + 1) <= 5 or time.perf_counter() < deadline:
        for statement, times in zip(statements, samples, strict=True):
            if sum(times) > 500:
                continue
            start = time.perf_counter()
            db.pgconn.exec_(statement.encode())
            times.append(1000 * (time.perf_counter() - start))
    return [statistics.median(times) for times in samples]


def print_row(*cells):
    print("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |", flush=True)


def print_heading(title, *columns):
    print(f"\n{title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def compare_queries(db, title, peer, groups, statement):
    """Prints a row for each group of searches: the median and, in brackets, the worst."""
    columns = [f"{table} {unit}" for table in LABELVEC_TABLES for unit in ("ms", "times as fast")]
    print_heading(title, "query", "a", f"{peer} ms", *columns)
    max_slowdown = 0
    for name, searches in groups.items():
        results = [
            time_statements(db, [statement(s, table) for table in (peer, *LABELVEC_TABLES)])
            for s in searches
        ]
        if os.environ.get("VERBOSE"):
            for search, times in zip(searches, results, strict=True):
                print("   ", search.build_query(), *(f"{t:.3f}" for t in times))
        peer_times, *labelvec_times = zip(*results, strict=True)
        cells = [f"{statistics.median(peer_times):.2f} ({max(peer_times):.2f})"]
        for times in labelvec_times:
            ratios = [a / b for a, b in zip(peer_times, times, strict=True)]
            cells.append(f"{statistics.median(times):.2f} ({max(times):.2f})")
            cells.append(f"{statistics.median(ratios):.2f} ({min(ratios):.2f})")
            max_slowdown = max(
                max_slowdown, *(b - a for a, b in zip(peer_times, times, strict=True))
            )
        print_row(*name, *cells)
    print(f"\nNo query is slower than the peer's by more than {max_slowdown:.2f} ms.")


def compare_searches(db, groups):
    compare_queries(db, "Ranked top 20", "jsonb_peer", groups, Search.build_ranked_sql)
    selective = {name: searches for name, searches in groups.items() if name[0] != "!a"}
    compare_queries(db, "Plain matching", "array_peer", selective, Search.build_matching_sql)

    simple = {name: searches for name, searches in groups.items() if name[0] in ("a", "a & b")}
    for title, options in {
        "Ranked, with a filter that passes 1 row in 10": {"extra_condition": "AND owner < 10"},
        "Ranked, page 50": {"offset": 49 * 20},
    }.items():
        compare_queries(
            db, title, "jsonb_peer", simple, lambda s, t, o=options: s.build_ranked_sql(t, **o)
        )

    with db.transaction(force_rollback=True):
        db.execute("CREATE ROLE reader IN ROLE pg_read_all_data")
        for table in ("jsonb_peer", *LABELVEC_TABLES):
            db.execute(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY")
            db.execute(f"CREATE POLICY own ON {table} USING (owner < 10)")
        db.execute("SET LOCAL ROLE reader")
        first = {name: searches[:1] for name, searches in simple.items()}
        compare_queries(
            db,
            "Ranked, with that filter as a row policy",
            "jsonb_peer",
            first,
            Search.build_ranked_sql,
        )


def time_insert(db, table, method):
    """Microseconds per inserted row with only the index `method`, or with none."""
    with db.transaction(force_rollback=True):
        for other in {"gin", "gist"} - {method}:
            db.execute(f"DROP INDEX IF EXISTS {table}_{other}")
        db.execute(
            f"CREATE TEMP TABLE more AS {build_source_query(TABLES[table])} LIMIT {INSERTED_ROWS}"
        )
        total = time_statement(db, f"INSERT INTO {table} TABLE more")
        if method == "gin":
            total += time_statement(db, f"SELECT gin_clean_pending_list('{table}_gin')")
        return 1e6 * total / fetch_value(db, "SELECT count(*) FROM more")


def compare_costs(db, build_seconds):
    def format_megabytes(relation):
        return f"{fetch_value(db, 'SELECT pg_relation_size(%s)', relation) / 1e6:.0f}"

    sizes = {index: format_megabytes("_".join(index)) for index in INDEXES}
    print_heading("Columns", "type", "bytes a row", "insert µs, no index")
    for table, column_type in TABLES.items():
        column_bytes = fetch_value(db, f"SELECT avg(pg_column_size(tags)) FROM {table}")
        print_row(column_type, f"{column_bytes:.1f}", f"{time_insert(db, table, None):.1f}")
    print_heading("Indexes", "type", "index", "MB", "MB when filled", "build s", "insert µs")
    for table, method in INDEXES:
        print_row(
            TABLES[table],
            method,
            sizes[table, method],
            format_megabytes(f"filled_{method}") if table in LABELVEC_TABLES else "",
            f"{build_seconds[table, method]:.1f}",
            f"{time_insert(db, table, method):.1f}",
        )


def main():
    if not (SHARED_DIRECTORY / "data/corel5k").is_dir():
        sys.exit(f"The search benchmark needs the corel5k labels in {SHARED_DIRECTORY / 'data'}.")
    label_sets = [labels for _, labels in read_split("corel5k", "train")]
    for row_count in map(int, os.environ.get("ROWS", "1000000 10000000").split()):
        print(f"\n## Search, {row_count:,} rows", flush=True)
        with Server() as server:
            configure_server(server.start())
            with server.connect() as db:
                generate_rows(db, label_sets, row_count)
                build_seconds = load_tables(db, row_count)
                compare_searches(db, choose_searches(label_sets))
                compare_costs(db, build_seconds)


if __name__ == "__main__":
    main()

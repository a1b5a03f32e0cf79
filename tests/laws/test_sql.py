"""A query on only the keys that it needs gives DuckDB's result on the whole table."""

import contextlib
import io

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._format.errors import UserError
from evalue_codec._jobs.inputs import InputOptions
from evalue_codec._jobs.sql.answer import SqlJob
from evalue_codec._jobs.sql.database import SETTINGS, opened_database
from evalue_codec._jobs.sql.needs import needs_of
from tests.support.helpers import written

pytestmark = pytest.mark.filterwarnings("ignore:column .* it is stored as .ev bytes")

NUMBERS = st.integers(0, 2)
DEEP = st.fixed_dictionaries({"n": NUMBERS}, optional={"M": NUMBERS})
USERS = st.fixed_dictionaries({}, optional={"id": NUMBERS, "Plan": NUMBERS, "deep": DEEP})
RECORDS = st.fixed_dictionaries(
    {}, optional={"id": NUMBERS, "Cost": NUMBERS, "value": NUMBERS, "a*": NUMBERS, "r": NUMBERS, "usr": USERS}
)
FULL = {"id": 1, "Cost": 2, "value": 0, "a*": 1, "usr": {"id": 2, "Plan": 1, "deep": {"n": 1, "M": 0}}}
LOGS = st.builds(
    lambda before, after: [*before, FULL, *after],
    st.lists(RECORDS, max_size=3),
    st.lists(RECORDS, max_size=3),
)

COLUMNS = [
    "id",
    "cost",
    "COST",
    '"Cost"',
    "value",
    '"a*"',
    "usr.id",
    "USR.plan",
    "usr.deep.m",
    "r.cost",
    "r.usr.deep.n",
    "r",
]
LABELS = "(values (0, 1), (1, 2), (2, 2)) l(id, cost)"
EXPRESSIONS = [
    *("{c}", "{c}", "{c} + {d}", "{c} as cost", "{c} as id", "count(*) over (partition by {c})", "{c}.abs()"),
    *(
        "*",
        "r.*",
        "usr.*",
        "* exclude (id)",
        "* replace ({c} as id)",
        "columns('c|C')",
        "columns(* exclude usr) + 1",
    ),
    *(
        "columns(lambda n: n like 'v%')",
        "struct_pack(*columns(*))",
        "#2",
        "r",
        "r.to_json()",
        "usr",
        "usr.deep",
    ),
    *("unnest(usr)", "usr['id']", "(usr).plan", "usr.deep.to_json()", "usr.absent", "absent", "1"),
    *(
        "(select max(cost) from {labels} where l.id = {c})",
        "(select r)",
        "(select {c})",
        "{c} in (select * from range(2))",
    ),
    *("list_transform([1], lambda id: id + {c})", "case when {c} > 0 then {d} end"),
]
TABLES = [
    *(
        "records r",
        "records r",
        "RECORDS R",
        "main.records r",
        "records",
        "records r(cost, id)",
        "query_table('records') r",
    ),
    *(
        "records r join {labels} using (id)",
        "records r natural join {labels}",
        "{labels} left join records r using (COST)",
    ),
    *(
        "records r join {labels} on l.id = r.value",
        "records r join records s using (usr)",
        "records r positional join {labels}",
    ),
    *("(records join {labels} using (id)) r", "(from records) r", "(select usr, id, cost from records) r"),
    *(
        "records r, lateral (select {c} as z)",
        "records r, unnest([{c}]) u(z)",
        "records r semi join {labels} using (id)",
    ),
    "records unpivot (z for name in (id, value)) r",
]
QUERIES = [
    *(
        "select {e} from {t}",
        "select {e}, {f} from {t} where {c} > 0",
        "select distinct {e} from {t} order by all",
    ),
    *(
        "select {c}, count(*) from {t} group by all",
        "select count(*) from {t}",
        "select {e} as cost from {t} where cost > 0",
    ),
    *(
        "with t as (select {e} from {t}) select * from t",
        "with records as (select {c} as id from {t}) from records",
    ),
    *("select {e} from {t} union all by name select {f} from {t}", "describe select {e} from {t}"),
    *(
        "select {c} from {t} order by columns('Cost|id|value'), 1 limit 2",
        "select {e} from {t} where columns('Cost') > 0",
    ),
    "select count(*), (select count(*) from information_schema.columns) from {t}",
    *("select count(*) from (select distinct * from {t})", "pivot (select {c} as k from {t}) on k"),
]


@st.composite
def queries(draw):
    def filled(templates, **more):
        columns = {name: draw(st.sampled_from(COLUMNS)) for name in "cd"}
        return draw(st.sampled_from(templates)).format(labels=LABELS, **columns, **more)

    return filled(QUERIES, e=filled(EXPRESSIONS), f=filled(EXPRESSIONS), t=filled(TABLES))


def by_duckdb(data, query):
    with ev.Reader(io.BytesIO(data)) as reader, duckdb.connect(config=SETTINGS) as connection:
        connection.register("records", reader)
        try:
            relation = connection.sql(query)
            return relation.columns, sorted(map(repr, relation.fetchall()))
        except duckdb.Error:
            return "refused"


def by_the_job(data, query):
    try:
        with contextlib.closing(SqlJob(io.BytesIO(data), query, InputOptions())) as job:
            answer = job.run()
            rows = [row for columns in answer.batches() for row in zip(*columns, strict=True)]
            return [column.name for column in answer.columns], sorted(map(repr, rows))
    except UserError:
        return "refused"


@settings(max_examples=settings().max_examples // 2)  # each starts two databases
@given(LOGS, queries(), st.sampled_from([None, "zstd"]))
def test_the_result_is_that_on_the_whole_table(records, query, compress):
    data = written(records, compress=compress)
    assert by_the_job(data, query) == by_duckdb(data, query)


def test_each_construct_alone():
    data = written([{"id": 0, "usr": {}}, FULL, {"Cost": 1, "value": 2, "usr": {"Plan": 0}}])
    usual = {"c": "COST", "d": "usr.plan", "labels": LABELS}
    each = [f"select {expression} from records r" for expression in EXPRESSIONS]
    each += [f"select count(*), sum(value) from {table}" for table in TABLES]
    each += [query.format(e="id", f="value", t="records r", **usual) for query in QUERIES]
    results = {query: by_duckdb(data, query) for query in (query.format(**usual) for query in each)}
    assert {query: by_the_job(data, query) for query in results} == results
    assert list(results.values()).count("refused") < len(results) / 8


@pytest.mark.parametrize("other", [None, 5])
def test_records_that_are_not_all_dicts_stay_whole(other):
    records = [{"value": 1, "id": 2}, other]
    assert by_the_job(written(records), "select value from records") == (
        ["value"],
        sorted(repr((one,)) for one in records),
    )


@pytest.mark.parametrize(
    ("query", "needs"),
    [
        ("select count(*) from records", {}),
        ("select Model, sum(x) from records group by all order by all", {"model": None, "x": None}),
        ("select u.id from records", {"u": {"id": None}, "id": None}),
        ("with t as (select a from records) select * from t", {"a": None}),
        ("select l.*, a from records join 'labels.csv' l using (id)", {"l": None, "a": None, "id": None}),
        ("select a from records where exists (select * from read_csv('x'))", {"a": None}),
        ("select * from records", None),
    ],
)
def test_usual_queries_need_little(query, needs):
    with opened_database() as database:
        assert needs_of(database.parse(query)) == needs

"""Decide whether a caller's statement may run on PostgreSQL, MySQL or MariaDB.

Only the listed syntax and functions pass. The server never gets the caller's own text: it gets the
statement as it was understood here, without comments, and with each table named in full.
"""

import logging
import re
import time
from collections.abc import Callable, Collection
from typing import Any

import sqlglot
from sqlglot import exp

from readroom.core import humanize
from readroom.core.errors import BadRequest
from readroom.sources.database.statement import ONE_SELECT

logging.getLogger("sqlglot").setLevel(logging.ERROR)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NODES = _words("""
    Select Union Intersect Except Subquery With CTE From Join Lateral Where Group Having Order
    Ordered Limit LimitOptions Offset Fetch Distinct Rollup Cube GroupingSets Window WindowSpec
    WithinGroup Filter Values Tuple Table TableAlias TableSample Alias Column ColumnDef Identifier
    Star Dot Var Paren Literal ByteString HexString BitString National Boolean Null Interval
    IntervalSpan Array Bracket Slice Cast DataType DataTypeParam Collate AtTimeZone Case If And Or
    Xor Not Is In Any All Exists Between EQ NEQ GT GTE LT LTE NullSafeEQ NullSafeNEQ Like ILike
    SimilarTo Escape RegexpLike RegexpILike Add Sub Mul Div IntDiv Mod Neg DPipe BitwiseAnd
    BitwiseOr BitwiseXor BitwiseNot BitwiseLeftShift BitwiseRightShift Overlaps Kwarg
    ArrayContainsAll ArrayContainedBy ArrayOverlaps Match MatchAgainst Anonymous Extract Overlay
    StrPosition Substring Trim GroupConcat Unnest CurrentDate CurrentTime CurrentTimestamp
    Localtime Localtimestamp JSONExtract JSONExtractScalar JSONBExtract JSONBExtractScalar
    JSONBContains JSONBContainsTopKey JSONBContainsAnyTopKeys JSONBContainsAllTopKeys
    JSONBDeleteAtPath JSONBPathExists JSONPath JSONPathRoot JSONPathKey JSONPathSubscript
    JSONPathWildcard JSONTable JSONSchema JSONColumnDef Introducer IndexTableHint
""")
FUNCTIONS = _words("""
    count sum avg min max every bool_and bool_or bit_and bit_or bit_xor array_agg mode median corr
    percentile_cont percentile_disc std stddev stddev_pop stddev_samp variance var_pop var_samp
    covar_pop covar_samp regr_slope regr_intercept regr_r2 any_value grouping row_number rank
    dense_rank percent_rank cume_dist ntile lag lead first_value last_value nth_value
    coalesce nullif ifnull isnull greatest least row num_nulls num_nonnulls all some insert space
    current_date current_time current_timestamp localtime localtimestamp
    abs sign ceil ceiling floor round trunc truncate mod div power pow sqrt cbrt exp ln log log2
    log10 pi sin cos tan asin acos atan atan2 degrees radians random rand width_bucket gcd lcm
    length char_length character_length octet_length bit_length lower upper lcase ucase initcap
    concat concat_ws left right substr mid ltrim rtrim btrim lpad rpad repeat replace reverse
    translate split_part substring_index strpos instr locate starts_with field elt find_in_set
    format ascii chr char hex unhex to_hex encode decode md5 sha1 sha2 sha256 crc32 strcmp soundex
    normalize regexp_replace regexp_match regexp_matches regexp_substr regexp_instr regexp_like
    regexp_count regexp_split_to_array regexp_split_to_table to_char to_number to_tsvector
    to_tsquery plainto_tsquery websearch_to_tsquery ts_rank inet_aton inet_ntoa bin_to_uuid
    now age date time timestamp timezone date_trunc date_part date_bin to_date to_timestamp
    make_date make_time make_timestamp make_timestamptz make_interval justify_days justify_hours
    justify_interval isfinite curdate curtime utc_date utc_timestamp year quarter month week day
    hour minute second microsecond yearweek weekday weekofyear dayofweek dayofmonth dayofyear
    dayname monthname last_day date_format time_format str_to_date date_add date_sub adddate
    subdate addtime subtime datediff timediff timestampdiff timestampadd period_diff to_days
    from_days makedate time_to_sec sec_to_time unix_timestamp from_unixtime convert_tz
    daterange tsrange tstzrange numrange int4range int8range generate_series generate_subscripts
    unnest cardinality array_length array_lower array_upper array_position array_append array_cat
    array_remove array_to_string string_to_array to_json to_jsonb row_to_json array_to_json
    json_object json_array json_arrayagg json_objectagg json_extract json_unquote json_quote
    json_value json_query json_length json_keys json_type json_valid json_contains json_search
    json_contains_path json_overlaps json_exists json_set json_remove jsonb_set jsonb_pretty
    jsonb_exists jsonb_path_query jsonb_path_query_first jsonb_path_query_array jsonb_path_exists
""") | {
    f"{kind}_{name}"
    for kind in ("json", "jsonb")
    for name in _words("""
        agg object_agg build_object build_array each each_text array_elements array_elements_text
        array_length object_keys typeof extract_path extract_path_text strip_nulls to_record
        to_recordset
    """)
}
# Calls with a syntax of their own. All others keep their name and arguments as they were typed.
_SPECIAL_CALLS = _words("""
    CAST CONVERT EXTRACT OVERLAY POSITION STRING_AGG SUBSTRING SUBSTR TRIM GROUP_CONCAT MATCH
    JSON_TABLE
""")
_UNCLEAR = "The statement cannot be checked. Write it more plainly."
_PARSE_SECONDS = 2
_BARE_NAME = re.compile(r"(?!\$|(?i:table)$)[\w$\x80-\U0010ffff]+")
_PLAIN_ESCAPES = re.compile(r"e'(?:[^'\\]|\\[^']|'')*+'")


def rewrite(
    sql: str, dialect: str, unsafe: Collection[str], resolve: Callable[[str, str], tuple[str, str]]
) -> str:
    """Return the statement to send, or raise `BadRequest`.

    `unsafe` has the server's functions and types that must not be named. `resolve` takes a schema
    (or "") and a name as they were written, and returns those of an allowed table.
    """
    try:
        # What is checked must be what is sent, so the text has to read back as itself.
        text = _write(_parse(sql, dialect), dialect)
        text = _write(_parse(text, dialect), dialect)
        if _write(tree := _parse(text, dialect), dialect) != text:
            raise BadRequest(_UNCLEAR)
        for node in tree.walk():
            if not _is_allowed(node, dialect, unsafe):
                shown = humanize.one_line(node.sql(dialect) or node.key, 80)
                refusal = f"{shown} is not allowed: it could reach more than --rows allows."
                is_name = isinstance(node, exp.Identifier)
                raise BadRequest(refusal + " For a column, leave its table's name out." * is_name)
        _name_tables(tree, dialect, resolve)
        return _write(tree, dialect)
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        reason = humanize.one_line(str(error).partition("\n")[0], 200)
        raise BadRequest(f"The statement cannot be parsed: {reason} {ONE_SELECT}") from None


def _parse(sql: str, name: str) -> Any:
    dialect = sqlglot.Dialect.get_or_raise(name)
    tokens, base = dialect.tokenize(sql), dialect.parser_class
    if name == "mysql" and any(c.startswith(("!", "M!")) for t in tokens for c in t.comments):
        raise BadRequest("An executable comment is not allowed. Write its SQL plainly.")
    end = time.thread_time() + _PARSE_SECONDS

    def retreat(self: Any, index: int) -> None:  # Deep nesting can make it backtrack without end.
        if time.thread_time() > end:
            raise BadRequest(_UNCLEAR)
        base._retreat(self, index)

    special = {key: parse for key, parse in base.FUNCTION_PARSERS.items() if key in _SPECIAL_CALLS}
    changes = {"FUNCTIONS": {}, "FUNCTION_PARSERS": special, "_retreat": retreat}
    parser = type("Parser", (base,), changes)
    found = parser(dialect=dialect).parse(tokens, sql)
    found = [tree for tree in found if tree and not isinstance(tree, exp.Semicolon)]
    if len(found) != 1 or not isinstance(found[0], exp.Query):
        raise BadRequest(ONE_SELECT)
    return found[0]


def _write(tree: Any, name: str) -> str:
    dialect = sqlglot.Dialect.get_or_raise(name)
    base = dialect.generator_class
    # MariaDB has the operator, but not the function that sqlglot would write for it.
    regexp = {exp.RegexpLike: lambda self, node: self.binary(node, "REGEXP")}
    transforms = base.TRANSFORMS | (regexp if name == "mysql" else {})
    options = {"comments": False, "unsupported_level": sqlglot.ErrorLevel.RAISE}
    writer = type("Generator", (base,), {"TRANSFORMS": transforms})(dialect=dialect, **options)
    return str(writer.generate(tree))


def _is_allowed(node: Any, dialect: str, unsafe: Collection[str]) -> bool:
    parent = node.parent
    if isinstance(node, exp.Anonymous):  # With a schema or quotes, it may be anyone's function.
        is_qualified = isinstance(parent, exp.Dot) or (isinstance(parent, exp.Table) and parent.db)
        name = node.this.lower() if isinstance(node.this, str) and not is_qualified else ""
        return name in FUNCTIONS and name not in unsafe
    if isinstance(node, exp.Identifier):
        # PostgreSQL reads `t.f` and `(x).f` as the call f(t) or f(x), if there is no such column.
        is_field = isinstance(parent, exp.Column) and parent.table and parent.this is node
        may_call = is_field or node.find_ancestor(exp.DataType) or isinstance(parent, exp.Dot)
        if may_call and dialect == "postgres" and node.name.lower() in unsafe:
            return False
        return node.quoted or bool(_BARE_NAME.fullmatch(node.name))
    if isinstance(node, exp.Table | exp.Lateral):  # No other form may name a table unnoticed.
        named = exp.Identifier if isinstance(node, exp.Table) else exp.Subquery
        return isinstance(node.this, named | exp.Anonymous | exp.Unnest | exp.JSONTable)
    if isinstance(node, exp.ByteString):
        return bool(_PLAIN_ESCAPES.fullmatch(node.sql(dialect)))
    return type(node).__name__ in _NODES


def _name_tables(tree: Any, dialect: str, resolve: Callable[[str, str], tuple[str, str]]) -> None:
    """Schema-qualify each table, and rename each CTE so that it cannot be mistaken for a table."""

    def spelled(name: exp.Identifier | None) -> str:
        is_exact = name and (name.quoted or dialect == "mysql")
        return "" if not name else name.name if is_exact else name.name.lower()

    def key(name: exp.Identifier) -> str:
        return name.name.lower() if dialect == "mysql" else spelled(name)

    renamed = {id(cte): f"readroom_cte_{n}" for n, cte in enumerate(tree.find_all(exp.CTE))}
    for table in list(tree.find_all(exp.Table)):
        if not isinstance(name := table.this, exp.Identifier):
            continue  # A function.
        schema = ".".join(spelled(part) for part in table.parts[:-1])
        ctes = (cte for cte in _ctes_in_scope(table) if key(cte.args["alias"].this) == key(name))
        if not schema and (cte := next(ctes, None)):
            table.set("this", exp.to_identifier(renamed[id(cte)]))
            table.set("alias", table.args.get("alias") or exp.TableAlias(this=name))
        elif not schema and dialect == "mysql" and key(name) == "dual":
            table.set("this", exp.var("DUAL"))
        else:
            for part, text in zip(("db", "this"), resolve(schema, spelled(name)), strict=True):
                table.set(part, exp.to_identifier(text, quoted=True))
            if dialect == "mysql" and not table.alias and table.name != name.name:
                table.set("alias", exp.TableAlias(this=name))
    for cte in list(tree.find_all(exp.CTE)):
        cte.args["alias"].set("this", exp.to_identifier(renamed[id(cte)]))


def _ctes_in_scope(node: Any) -> list[Any]:
    """Return the common table expressions that a node can refer to, the nearest first."""
    found = []
    while parent := node.parent:
        if isinstance(parent, exp.With):
            found += parent.expressions[: None if parent.args.get("recursive") else node.index]
        elif not isinstance(node, exp.With) and (clause := parent.args.get("with_")):
            found += clause.expressions
        node = parent
    return found

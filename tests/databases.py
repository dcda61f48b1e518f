"""Runs an exported model in each database, and in onnxruntime."""

import contextlib
import datetime
import decimal
import glob
import os
import shutil
import sqlite3
import subprocess
import tempfile
import time

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import psycopg
import pymysql
import pytest

# The servers refuse to run as root.
USER = "nobody" if os.geteuid() == 0 else None
ZONE = "Asia/Kolkata"  # of every connection, so that no query can rely on its being UTC
# The type that each kind of value gets in DuckDB, PostgreSQL and MariaDB.
# Where a collation can ignore letter case, it does.
TYPES = {
    "bool": ("BOOLEAN",) * 3,
    "int": ("BIGINT",) * 3,
    "float32": ("REAL", "REAL", "FLOAT"),
    "float": ("DOUBLE PRECISION",) * 3,
    "Decimal": ("DECIMAL(12, 3)",) * 3,
    "str": ("TEXT COLLATE NOCASE", "TEXT", "TEXT COLLATE utf8mb4_general_ci"),
    "date": ("DATE",) * 3,
    "datetime": ("TIMESTAMP", "TIMESTAMP", "DATETIME(6)"),
    "zoned": ("TIMESTAMPTZ", "TIMESTAMPTZ", "TIMESTAMP(6) NULL"),
    "time": ("TIME",) * 3,
    "timedelta": ("INTERVAL", "INTERVAL", "TIME"),
}


@contextlib.contextmanager
def _folder():
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, USER or os.geteuid())
        yield folder


@contextlib.contextmanager
def _postgres():
    found = shutil.which("pg_ctl") or max(glob.glob("/usr/lib/postgresql/*/bin/pg_ctl"), default="")
    if not found:
        yield None
        return
    with _folder() as folder:

        def control(*words):
            words = [found, *words, "-D", f"{folder}/data"]
            subprocess.run(words, user=USER, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        control("init", "-o", "-U tester -E UTF8 --no-locale --no-sync")
        settings = f"-k {folder} -h '' -c jit=off -c fsync=off -c timezone={ZONE}"
        control("start", "-l", f"{folder}/log", "-o", settings)
        try:
            with psycopg.connect(host=folder, user="tester", dbname="postgres") as connection:
                connection.autocommit = True
                yield connection
        finally:
            control("stop", "-m", "immediate")


@contextlib.contextmanager
def _mariadb():
    found = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not found:
        yield None
        return
    with _folder() as folder:
        socket = f"{folder}/socket"
        words = [found, "--no-defaults", f"--datadir={folder}", f"--socket={socket}"]
        words += ["--skip-networking", "--skip-grant-tables", "--default-time-zone=+05:30"]
        words += ["--skip-innodb", "--default-storage-engine=MyISAM"]
        with subprocess.Popen(words, user=USER, cwd=folder, stderr=subprocess.DEVNULL) as server:
            try:
                while not os.path.exists(socket):
                    assert server.poll() is None, "MariaDB did not start"
                    time.sleep(0.05)
                with pymysql.connect(unix_socket=socket, autocommit=True) as connection:
                    connection.query("CREATE DATABASE tests CHARACTER SET utf8mb4")
                    connection.select_db("tests")
                    yield connection
            finally:
                server.kill()


@contextlib.contextmanager
def started():
    """Yield a connection for each dialect, or None where the server is not installed."""
    with _postgres() as postgres, _mariadb() as mariadb, duckdb.connect() as duck:
        duck.sql(f"SET GLOBAL TimeZone = '{ZONE}'")
        sqlite = sqlite3.connect(":memory:")
        yield {"sqlite": sqlite, "duckdb": duck, "postgres": postgres, "mysql": mariadb}


def _values(column):
    values = [None if pd.isna(value) else value for value in column.astype(object)]
    plain = {pd.Timestamp: pd.Timestamp.to_pydatetime, pd.Timedelta: pd.Timedelta.to_pytimedelta}
    return [plain.get(type(value), lambda same: same)(value) for value in values]


def _type(column, dialect):
    value = next((value for value in _values(column) if value is not None), 0.0)
    kind = "zoned" if getattr(value, "tzinfo", None) else type(value).__name__
    kind = "float32" if column.dtype == np.float32 else kind
    if dialect == "sqlite":
        return {"bool": "INTEGER", "int": "INTEGER", "str": "TEXT COLLATE NOCASE"}.get(kind, "")
    return TYPES[kind][["duckdb", "postgres", "mysql"].index(dialect)]


def _stored(value, dialect):
    if dialect == "mysql" and getattr(value, "tzinfo", None):
        return pd.Timestamp(value).tz_convert(ZONE).tz_localize(None).to_pydatetime()
    if dialect != "sqlite":
        return value
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(abs(int(value.total_seconds())), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, decimal.Decimal):
        return float(value)
    return str(value) if isinstance(value, datetime.date | datetime.time) else value


def queried(connection, dialect, query, frame):
    quote = "`" if dialect == "mysql" else '"'
    columns = ", ".join(
        f"{quote}{name.replace(quote, quote * 2)}{quote} {_type(column, dialect)}"
        for name, column in frame.items()
    )
    marks = ", ".join(["%s" if dialect in ("postgres", "mysql") else "?"] * frame.shape[1])
    rows = zip(*([_stored(v, dialect) for v in _values(column)] for _, column in frame.items()))
    cursor = connection.cursor()
    cursor.execute("DROP TABLE IF EXISTS data")
    cursor.execute(f"CREATE TABLE data ({columns})")
    if dialect == "duckdb":  # which is slow to insert one row at a time
        rows = list(rows)
        everything = [value for row in rows for value in row]
        cursor.execute(
            f"INSERT INTO data VALUES {', '.join([f'({marks})'] * len(rows))}", everything
        )
    else:
        cursor.executemany(f"INSERT INTO data VALUES ({marks})", list(rows))
    cursor.execute(query)
    return pd.DataFrame(list(cursor.fetchall()), columns=[own[0] for own in cursor.description])


def _for_onnx(value, as_text):
    if getattr(value, "tzinfo", None):
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    if as_text:
        return "" if value is None else str(value)
    if isinstance(value, datetime.time | datetime.timedelta):
        return pd.Timedelta(str(value)) / pd.Timedelta(days=1)
    return np.nan if value is None else float(value)


def run_onnx(model, frame):
    data = model.export(to="onnx")
    onnx.checker.check_model(data, full_check=True)
    session, given = onnxruntime.InferenceSession(data), {}
    for wanted in session.get_inputs():
        as_text = "string" in wanted.type
        cells = [_for_onnx(value, as_text) for value in _values(frame[wanted.name])]
        given[wanted.name] = np.array(cells, object if as_text else float)[:, None]
    names = [output.name for output in session.get_outputs()]
    values = (np.resize(output, len(frame)) for output in session.run(None, given))
    return pd.DataFrame(dict(zip(names, values)))


def run_module(model, frame):
    module = {}
    exec(model.export(to="python"), module)
    rows = zip(*(_values(column) for _, column in frame.items()))
    return pd.DataFrame([module["predict"](dict(zip(frame.columns, row))) for row in rows])


def everywhere(model, frame, databases):
    """Yield the name and the results of each target."""
    yield "onnx", run_onnx(model, frame)
    yield "python", run_module(model, frame)
    for dialect, connection in databases.items():
        if connection is None:
            pytest.skip(f"the targets so far agree, but the server of {dialect} is not installed")
        yield dialect, queried(connection, dialect, model.export(to="sql", dialect=dialect), frame)

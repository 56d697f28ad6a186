"""The Python part: records wait in an open SQLite transaction."""

import sqlite3

import grace

database: sqlite3.Connection


def tell(what: str) -> None:
    print(f"  {int(grace.phase())}  Python  {what}", flush=True)


def open_ledger(path: str) -> None:
    global database
    database = sqlite3.connect(path)
    database.execute("create table records (text)")

    @grace.hook(name="python: commit", phase=grace.Phase.FLUSH + 10)
    def commit() -> None:
        tell("commit the transaction")
        database.commit()

    @grace.hook(name="python: database", phase=grace.Phase.CLOSE)
    def close() -> None:
        tell("close the database")
        database.close()


def add(record: str) -> None:
    database.execute("insert into records values (?)", [record])

"""The order services in examples/orders: how to start each, and what it has on disk."""

import sqlite3
import sys
from contextlib import closing

from harness import ROOT
from jvm import java_command
from native import compile_native

LANGUAGES = ["c", "python", "java"]


def command(language, port, folder):
    program = {
        "c": lambda: [compile_native("examples/orders/orders.c")],
        "python": lambda: [sys.executable, ROOT / "examples/orders/orders.py"],
        "java": lambda: java_command("examples/orders/Orders.java"),
    }[language]()
    return [*program, f"127.0.0.1:{port}", folder]


def on_disk(folder):
    if (folder / "orders.db").exists():
        with closing(sqlite3.connect(folder / "orders.db")) as database:
            return sorted(order for (order,) in database.execute("select id from orders"))
    text = folder / "orders.txt"
    return sorted(map(int, text.read_text().split())) if text.exists() else []

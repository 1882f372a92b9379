"""The least that the workload takes: a thread pool, one PoolManager, batched inserts and a JSON report."""

import json
import re
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor

import urllib3

url, concurrency = sys.argv[1], int(sys.argv[2])
pool = urllib3.PoolManager(maxsize=concurrency)


def attempt(case):
    body = {"model": "echo", "messages": [{"role": "user", "content": f"Question: {case['input']}"}]}
    output = pool.request("POST", f"{url}/chat/completions", json=body).json()["choices"][0]["message"]["content"]
    passed = case["input"] in output and "forbidden" not in output and bool(re.search(r"item \d+", output))
    return case["id"], output, passed


with open("cases.jsonl") as table, ThreadPoolExecutor(concurrency) as threads, sqlite3.connect("runs.db") as db:
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA synchronous = NORMAL")
    db.execute("CREATE TABLE results (id, output, passed)")
    results = []
    for result in threads.map(attempt, map(json.loads, table)):
        results.append(result)
        if len(results) % 100 == 0:
            db.executemany("INSERT INTO results VALUES (?, ?, ?)", results[-100:])
            db.commit()
    db.executemany("INSERT INTO results VALUES (?, ?, ?)", results[len(results) // 100 * 100 :])
with open("report.json", "w") as report:
    report.write(json.dumps({"summary": {"passed": sum(result[2] for result in results)}, "results": results}))

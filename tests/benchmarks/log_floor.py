"""The least that scoring a log takes: parse each row, check it, insert the result, and write it to a report."""

import json
import re
import sqlite3

pattern = re.compile(r"order \d+")
with open("log.jsonl") as log, open("report.json", "w") as report, sqlite3.connect("floor.db") as db:
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA synchronous = NORMAL")
    db.execute("CREATE TABLE results (id, body)")
    report.write('{"results": [')
    for number, line in enumerate(log):
        row = json.loads(line)
        output = row["output"]
        checks = {
            "not_contains": "forbidden" not in output,
            "regex": bool(pattern.search(output)),
            "contains": row["expected"].lower() in output.lower(),
        }
        results = [{"type": kind, "passed": passed, "score": 100.0 * passed} for kind, passed in checks.items()]
        result = json.dumps({"id": row["id"], "passed": all(checks.values()), "output": output, "checks": results})
        db.execute("INSERT INTO results VALUES (?, ?)", (row["id"], result))
        report.write("," * bool(number) + result)
        if number % 100 == 99:
            db.commit()
    report.write("]}")

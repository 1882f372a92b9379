"""The workload in pydantic-evals, with the OpenAI client."""

import json
import re
import sys
from dataclasses import dataclass

from openai import AsyncOpenAI
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator

client = AsyncOpenAI(base_url=sys.argv[1], api_key="unused")


@dataclass
class Checks(Evaluator):
    async def evaluate(self, context):
        output = context.output
        matched = bool(re.search(r"item \d+", output))
        return {"contains": context.inputs in output, "not_contains": "forbidden" not in output, "regex": matched}


async def task(text):
    reply = await client.chat.completions.create(
        model="echo", messages=[{"role": "user", "content": f"Question: {text}"}]
    )
    return reply.choices[0].message.content


with open("cases.jsonl") as table:
    cases = [Case(name=row["id"], inputs=row["input"]) for row in map(json.loads, table)]
done = Dataset(name="bench", cases=cases, evaluators=[Checks()]).evaluate_sync(
    task, max_concurrency=int(sys.argv[2]), progress=False
)
results = [(case.name, case.output, sum(check.value for check in case.assertions.values()) == 3) for case in done.cases]
with open("report.json", "w") as report:
    report.write(json.dumps({"summary": {"passed": sum(result[2] for result in results)}, "results": results}))

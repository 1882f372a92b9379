"""A stand-in for your own extractor."""

import json
import re


def extract(text, request):
    invoice = request.documents[0].data.decode()
    total, currency = re.search(r"Total: ([\d.]+) (\w+)", invoice).groups()
    return json.dumps({"number": re.search(r"Invoice (\d+)", invoice)[1], "total": float(total), "currency": currency})

"""A stand-in for your own agent: it looks up an order, and refunds it only if it has arrived."""

import re

from aludel import Response

ORDERS = {7: "in transit", 8: "delivered"}


def answer(text):
    number = re.search(r"\d+", text)
    if not number:
        return Response("Which order do you mean?", tool_calls=[])
    order = int(number[0])
    status = ORDERS.get(order, "unknown")
    calls = [{"name": "find_order", "arguments": {"id": order}}]
    if "refund" in text.lower() and status == "delivered":
        calls.append({"name": "refund", "arguments": {"id": order, "notify": True}})
        status = "refunded"
    return Response(f"Order {order} is {status}.", tool_calls=calls)

"""A stand-in for your own chat bot: it books a table, and must remember what it was told."""

import re


def reply(text, request):
    said = " ".join(message["content"] for message in request.messages if message["role"] == "user")
    guests, days = re.findall(r"\d+", said), re.findall(r"\w+day", said)
    if not guests:
        return "For how many guests?"
    if not days:
        return "On which day?"
    return f"Booked: {guests[-1]} guests on {days[-1]}."

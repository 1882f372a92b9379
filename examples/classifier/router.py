"""A stand-in for your own classifier: it routes a ticket by its words."""

TEAMS = {"billing": ("invoice", "charged", "refund"), "technical": ("crash", "error", "log in")}


def route(ticket):
    for team, words in TEAMS.items():
        if any(word in ticket.lower() for word in words):
            return team
    return "other"

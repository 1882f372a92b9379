"""All the SQL. What is stored is JSON and stable names, so any copy of aludel, or ``sqlite3`` itself, can read it."""

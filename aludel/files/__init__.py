"""Files to records. Every refusal names the file, the line and the cure."""

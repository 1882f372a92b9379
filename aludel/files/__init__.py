"""Parse users' files. Every refusal names the file, the line and the hint."""

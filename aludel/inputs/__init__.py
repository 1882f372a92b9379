"""What users supply: values, templates, documents, tool calls and their own code."""

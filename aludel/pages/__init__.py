"""The HTML report, and the pages that ``serve`` shows. This folder can be left out of a copy."""

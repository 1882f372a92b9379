"""Call a provider over HTTP. Only these modules need urllib3 and attrs."""

"""What the tests share: servers, an API client, manifests and waiting."""

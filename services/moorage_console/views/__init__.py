"""What the web UI asks for, under /api. Every list comes in pages."""

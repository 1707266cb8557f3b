"""What `moorage validate` does: finds the things it knows in any file, and checks each."""

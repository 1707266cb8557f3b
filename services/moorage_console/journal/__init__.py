"""What happened when. The engine keeps only the present, so the console notes the rest as frames go by."""

"""Reading a configuration file so that every problem in it is reported, each with its place."""

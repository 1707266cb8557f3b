"""The pure scheduler: frames in, decisions out. No I/O, clock, randomness or dependence on hash order."""

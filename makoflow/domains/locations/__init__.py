"""One stream per own party and location: who is assigned to it when, and its meter values."""

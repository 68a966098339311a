"""Real nginx, real Redis and a recording backend, all on loopback."""

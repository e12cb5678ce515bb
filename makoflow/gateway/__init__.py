"""The HTTP API. It stores what it is given in `inbound` and decides nothing."""

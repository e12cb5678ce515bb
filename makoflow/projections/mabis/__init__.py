"""MaBiS billing: the sums by quarter hour, and what is done with them. docs/mabis.md has the rules."""

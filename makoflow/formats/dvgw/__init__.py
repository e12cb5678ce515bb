"""The DVGW's messages: NOMINT, NOMRES, ALOCAT and SSQNOT. docs/gabi-gas.md says what is checked."""

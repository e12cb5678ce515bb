from makoflow.domains.shapes import family

GABI_GAS = family("gabi-gas", [])

from makoflow.domains.shapes import family

MABIS = family("mabis", [])

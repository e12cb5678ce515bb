from makoflow.domains.shapes import family

REDISPATCH = family("redispatch", [])

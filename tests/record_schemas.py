"""`make schemas`"""

from makoflow.catalogue import Catalogue
from makoflow.processors.records import record_types
from makoflow.schemas import history

print(f"{len(history.record(record_types(Catalogue.installed())))} record versions added")

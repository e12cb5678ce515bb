"""Live KPIs as Faust tables. Only `driver`, `tables` and `worker` import Faust; the gateway needs none."""

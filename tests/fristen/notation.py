"""Short ways to write the expected values."""

from datetime import date, datetime

from makoflow.fristen import Calendar

CALENDAR = Calendar()

day = date.fromisoformat
at = datetime.fromisoformat


def iso(text):
    """Spells out `2027-01-08 EOD +01:00`. Tests compare text, so that the offset is checked too."""
    return text.replace(" EOD ", "T23:59:59.999999")


# The 65 PIDs with a published answer Frist, by when it ends for a receipt at MONDAY. 6 January is a holiday.
MONDAY = "2027-01-04T10:00:00+01:00"
_PIDS_BY_DUE = {
    "2027-01-04T15:00:00+01:00": [55013, 55607],
    "2027-01-05T05:00:00+01:00": [55007],
    "2027-01-05T06:00:00+01:00": [55004],
    "2027-01-05T09:00:00+01:00": [55010],
    "2027-01-05T10:00:00+01:00": [17132],
    "2027-01-05T11:00:00+01:00": [55001, 55077],
    "2027-01-05 EOD +01:00": [
        55016, 17115, 17117, 39000, 55168, 17002, 21010, 21009, 44168, 55203, 55206, 55209, 55212,
    ],
    "2027-01-07 EOD +01:00": [
        55156, 55673, 55220, 55109, 55230, 55693, 55557, 55555, 55639, 55640, 55641, 55642, 55643, 35004,
        44013, 17001, 17007, 17008, 39002,
    ],
    "2027-01-08 EOD +01:00": [17116, 44004, 44007, 44010, 44016, 55039, 21029, 44039, 55240, 55242],
    "2027-01-11 EOD +01:00": [44001, 35001],
    "2027-01-12 EOD +01:00": [55042, 35002, 35003, 44042],
    "2027-01-14 EOD +01:00": [55051, 44051, 55238],
    "2027-01-15 EOD +01:00": [15002, 17006],
    "2027-01-19 EOD +01:00": [35005, 17011],
    "2027-04-05T00:00:00+02:00": [55600, 55601],
}  # fmt: skip
DUE_AFTER_MONDAY = {pid: iso(due) for due, pids in _PIDS_BY_DUE.items() for pid in pids}

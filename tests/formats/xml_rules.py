"""Small MIGs and AHBs in the shape of BDEW's XML. Their wording is invented."""

from xml.sax.saxutils import quoteattr

ABOUT = 'Veroeffentlichungsdatum="01.10.2026" Author="Test"'


def node(tag, *children, **attributes):
    listed = "".join(f" {name}={quoteattr(str(value))}" for name, value in attributes.items())
    return f"<{tag}{listed}>{''.join(children)}</{tag}>"


def _described(tag, name, status, *children, **more):
    return node(
        tag, *children, Name=name, Description="", Status_Std="C", Status_Specification=status, **more
    )


def element(number, *codes, name="Feld", status="R", format="an..35"):
    listed = (node("Code", code, Name=f"Sinn von {code}", Description="") for code in codes)
    return _described(f"D_{number}", name, status, *listed, Format_Std="an..35", Format_Specification=format)


def composite(*elements):
    return _described("C_C000", "Bündel", "R", *elements)


def _line(tag, name, counter, status, repeats, *children, **more):
    more |= {"Counter": counter, "Level": 1, "MaxRep_Std": 99, "MaxRep_Specification": repeats}
    return _described(tag, name, status, *children, **more)


def segment(number, tag, name, *elements, status="R"):
    return _line(f"S_{tag}", name, number * 10, status, 1, *elements, Number=f"{number:05}", Example="")


def group(counter, tag, name, *lines, status="R", repeats=1):
    return _line(f"G_{tag}", name, counter, status, repeats, *lines)


def uses(number, *codes, name="Feld", status="X"):
    listed = (node("Code", code, Name="", Description="", AHB_Status=status) for code in codes)
    return node(f"D_{number}", *listed, Name=name, **({} if codes else {"AHB_Status": status}))


def together(*elements):
    return node("C_C000", *elements, Name="Bündel")


def row(number, tag, name, *elements, status="Muss"):
    return node(f"S_{tag}", *elements, Name=name, Number=f"{number:05}", AHB_Status=status)


def _identifier(kind, release):
    return zip(("0065", "0052", "0054", "0051", "0057"), (kind, "D", "18A", "UN", release), strict=True)


def mig(kind, release, *lines, unb=None):
    s009 = composite(*(element(*each) for each in _identifier(kind, release)))
    body = segment(1, "UNH", "Kopf", element("0062"), s009) + "".join(lines)
    body += segment(99, "UNT", "Ende", element("0074"), element("0062"))
    about = f'Versionsnummer="{release}" {ABOUT}'
    if unb is None:
        return f"<M_{kind} {about}>{body}</M_{kind}>"
    return f"<Uebertragungsdatei {about}>{unb}<M_{kind}>{body}</M_{kind}></Uebertragungsdatei>"


def ahb(kind, release, cases, unb=None):
    """`cases` are pairs of a PID and its rows."""
    unh = row(1, "UNH", "Kopf", uses("0062"), together(*(uses(*each) for each in _identifier(kind, release))))
    text = ""
    for pid, rows in cases:
        body = node(f"M_{kind}", unh, *rows, row(99, "UNT", "Ende", uses("0074"), uses("0062")))
        body = body if unb is None else node("Uebertragungsdatei", unb, body)
        text += node("AWF", body, Pruefidentifikator=pid, Beschreibung="Probe", Kommunikation_von="NB an LF")
    return (
        f'<AHB Versionsnummer="7.0" {ABOUT}>{text}'
        '<Bedingungen><Bedingung Nummer="[1]">Wenn der Mond\n scheint</Bedingung>'
        '<Bedingung Nummer="[2]">Wenn es regnet</Bedingung></Bedingungen><UB_Bedingungen/>'
        '<Pakete><Paket Nummer="[1P]">--</Paket><Paket Nummer="[2P]">[1] ⊻ [2]</Paket></Pakete></AHB>'
    )


def utilts(
    release="9.9", status="Muss [1] ∧\r\n[2]\r\nKann", numbers=(2, 3, 4, 5, 6), mig_unb=None, unb=None
):
    """A MIG that skips unused elements, and its AHB, which wants only the second DE7110."""
    reference = composite(element("1153", "Z13"), element("1154", format="n5"))
    marks = element("7110", name="Farbe", status="D"), element("7110", name="Form", status="D")
    inner = group(
        50,
        "SG9",
        "Aussehen",
        segment(5, "CCI", "Merkmal", composite(element("7037", "Z01"))),
        segment(6, "CAV", "Ausprägung", composite(element("7111", "Z02", "Z03"), *marks)),
        status="D",
    )
    lines = (
        segment(2, "BGM", "Anfang", composite(element("1001", "Z36")), composite(element("1004"))),
        group(
            30,
            "SG5",
            "Fall",
            segment(3, "IDE", "Fallnummer", element("7495", "24"), composite(element("7402"))),
            segment(4, "RFF", "Fallart", reference),
            inner,
            repeats=99,
        ),
    )
    bgm, ide, rff, cci, cav = numbers
    value = together(uses("7111", "Z02", status="X [1P0..1]"), uses("7110", name="Form"))
    rows = (
        row(bgm, "BGM", "Anfang", together(uses("1001", "Z36")), together(uses("1004"))),
        node(
            "G_SG5",
            row(ide, "IDE", "Fallnummer", uses("7495", "24"), together(uses("7402"))),
            row(rff, "RFF", "Fallart", together(uses("1153", "Z13"), uses("1154"))),
            node(
                "G_SG9",
                row(cci, "CCI", "Merkmal", together(uses("7037", "Z01"))),
                row(cav, "CAV", "Ausprägung", value),
                Name="Aussehen",
                AHB_Status=status,
            ),
            Name="Fall",
            AHB_Status="Muss",
        ),
    )
    return mig("UTILTS", release, *lines, unb=mig_unb), ahb("UTILTS", release, [("25999", rows)], unb)


def aperak():
    line = segment(2, "BGM", "Anfang", composite(element("1001", "312", "313")))
    cases = [("", [row(2, "BGM", "Anfang", together(uses("1001", code)))]) for code in ("313", "312")]
    return mig("APERAK", "9.1", line), ahb("APERAK", "9.1", cases)


def contrl():
    lines = [
        segment(2, "UCI", "Datei", element("0020"), element("0083", "4", "7")),
        segment(3, "UCM", "Nachricht", element("0062"), element("0083", "4"), status="D"),
    ]
    good, bad = (row(2, "UCI", "Datei", uses("0020"), uses("0083", code)) for code in "74")
    cases = [("", [good]), ("", [bad]), ("", [bad, row(3, "UCM", "Nachricht", uses("0083", "4"))])]
    return mig("CONTRL", "9.2", *lines), ahb("CONTRL", "9.2", cases)


def saved(folder, *texts):
    paths = [folder / f"{index}.xml" for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text, "utf-8")
    return paths

"""What needs no browser: the texts, and how the files are served."""

import json
import re

import pytest

from makoflow.fristen.table import ANSWER_FRISTEN, OWED_FRISTEN
from makoflow.gateway.console import STATIC

TEXTS, VOCABULARY = (json.loads((STATIC / f"{each}.json").read_bytes()) for each in ("texts", "vocabulary"))
RULES = VOCABULARY.pop("rules")
CODE = "".join(each.read_text("utf-8") for each in STATIC.rglob("*.js"))


def test_every_text_is_in_both_languages_with_the_same_placeholders():
    pairs = [*TEXTS.values(), *RULES, *(pair for kind in VOCABULARY.values() for pair in kind.values())]

    for german, english in pairs:
        assert german.strip(), english
        assert english.strip(), german
        assert sorted(re.findall(r"\{\d\}", german)) == sorted(re.findall(r"\{\d\}", english))


def test_every_key_in_the_code_has_a_text():
    used = set(re.findall(r'\bt\("([^"]+)"', CODE))

    assert len(used) > 100
    assert used - TEXTS.keys() == set()


def test_every_way_to_count_a_frist_has_a_translation():
    patterns = [re.sub(r"\{\d\}", ".+", english) for _, english in RULES]
    rules = [*ANSWER_FRISTEN.values(), *OWED_FRISTEN.values()]
    texts = {str(shape) for each in rules for shape in (each.shape, *each.cases.values())}

    assert len(texts) > 10
    assert [text for text in texts if not any(re.fullmatch(each, text) for each in patterns)] == []


@pytest.mark.parametrize("path", ["/", "/console", "/console/main.js", "/console/texts.json"])
def test_the_files_need_no_key_and_come_with_a_strict_policy(client, path):
    response = client.get(path, headers={"Authorization": ""}, follow_redirects=True)

    policy = set(response.raise_for_status().headers["Content-Security-Policy"].split("; "))
    assert {"default-src 'self'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"} <= policy
    assert response.headers["X-Content-Type-Options"] == "nosniff"
    assert response.headers["Referrer-Policy"] == "no-referrer"


@pytest.mark.parametrize("path", ["%2e%2e/__init__.py", "pages/", "a%00b", "x" * 5000])
def test_nothing_but_its_files_is_served(client, path):
    assert client.get(f"/console/{path}").status_code == 404

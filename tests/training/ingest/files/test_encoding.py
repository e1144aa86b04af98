"""Text keeps its accents, and the reading names its encoding."""

import pytest

from tests.support.logs import read

ASCII_ROWS = "u,plain mug,2024-03-01\n" * 20_000


def log_of(titles, above=""):
    return "user,item,time\n" + above + "".join(f"u,{title},2024-03-02\n" for title in titles)


@pytest.mark.parametrize("above", ["", ASCII_ROWS], ids=["at once", "late"])
@pytest.mark.parametrize(
    ("encoding", "titles"),
    [
        ("cp1250", ["Kubek żółty", "Łyżeczka", "Ręcznik"]),
        ("cp1250", ["Čajová konvice", "Hrnek žlutý", "Příbor"]),
        ("cp1251", ["Чайник", "Кружка синяя"]),
        ("cp1252", ["Crème brûlée", "Théière"]),
        ("cp1252", ["Zoë", "£5 voucher"]),
        ("cp932", ["急須", "湯のみ 青"]),
        ("utf-16", ["上着", "Théière"]),
        ("utf-16-le", ["Théière"]),
        ("utf-16-be", ["mug"]),
        ("utf-8", ["é"]),
        ("ascii", ["+AGE-", "~{<:~}"]),
    ],
)
def test_encodings(tmp_path, encoding, titles, above):
    log, reading = read(tmp_path, log_of(titles, above).encode(encoding))
    assert set(log.item_ids) - {"plain mug"} == set(titles)
    assert reading.files[0].encoding == encoding


@pytest.mark.parametrize(
    "title", ["\x1b[32mÉté\x1b[0m", "\x01\x02é\x03", "<meta charset=cp1251>é", "GIF89aé", "Ã©"]
)
def test_untidy_utf8_stays_utf8(tmp_path, title):
    assert read(tmp_path, log_of([title]))[0].item_ids == [title]


def test_the_flag_names_any_other_encoding(tmp_path):
    log, reading = read(tmp_path, log_of(["Théière"]).encode("mac-roman"), encoding="mac-roman")
    assert (log.item_ids, reading.files[0].encoding) == (["Théière"], "mac-roman")

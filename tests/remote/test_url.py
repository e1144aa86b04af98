"""How a URL is taken apart, and that no form of it but `text` has a secret."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from nextpick.remote.url import Source, Url
from nextpick_cli.main import main

SOURCE = TypeAdapter(Source)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("postgresql://me:hunter2@db:5432/shop?table=t", "postgresql://me@db:5432/shop?table=t"),
        ("postgres://me:hun@ter2@a:1,b:2/shop?table=t", "postgres://me@a:1,b:2/shop?table=t"),
        ("postgres://[::1]:1/s?password=hunter2&table=t", "postgres://[::1]:1/s?table=t"),
        ("postgres:///s?query=SELECT a & 1&sslpassword=x", "postgres:///s?query=SELECT a & 1"),
        ("https://hunter2@shop.example/a.csv", "https://shop.example/a.csv"),
        ("https://h/a?format=csv&t=hunter2&hunter2", "https://h/a?format=csv&t=***&***"),
        ("s3://shop/log/2024-0?/*.csv", "s3://shop/log/2024-0?/*.csv"),
    ],
)
def test_what_is_shown_and_written_down(text, shown):
    url = SOURCE.validate_python(text)
    assert (url.text, str(url), str(Url(shown))) == (text, shown, shown)
    assert SOURCE.dump_python(url, mode="json") == shown
    assert SOURCE.dump_python(url) == url


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.sampled_from(
        ["postgresql://me:{}@db/shop?table=t", "https://me:{}@h:1/a", "s3://me:{}@b/a"]
    ),
    st.lists(st.sampled_from([*"@/?#:&=[],% 1a", "hunter2"]), max_size=6).map("".join),
)
def test_a_badly_escaped_password_is_hidden_or_refused(form, start):
    try:
        said = repr(SOURCE.validate_python(form.format(f"{start}hunter2")))
    except ValidationError as error:
        said = error.errors()[0]["msg"]
    assert "hunter2" not in said


@pytest.mark.parametrize(
    ("written", "sql"),
    [
        ("SELECT a+1 FROM t WHERE m LIKE '%bad@%'", "SELECT a+1 FROM t WHERE m LIKE '%bad@%'"),
        ("SELECT+a%2B1+FROM%20t", "SELECT a+1 FROM t"),
    ],
)
def test_a_query_may_be_typed_or_encoded(written, sql):
    url = Url(f"postgresql://me:x@db/shop?query={written}&sslmode=require")
    assert url.settings() == {"query": sql, "sslmode": "require"}


def test_a_misplaced_url_is_not_echoed(capsys):
    with pytest.raises(SystemExit):
        main(["models", "--x=https://me:hunter2@127.0.0.1:1"])
    assert "--x=https://..." in (said := capsys.readouterr().err)
    assert "hunter2" not in said


def test_anything_else_is_a_path_or_an_error():
    assert SOURCE.validate_python("logs/http:/a.csv") == Path("logs/http:/a.csv")
    with pytest.raises(ValidationError, match="but not mysql://"):
        SOURCE.validate_python("mysql://db/shop")
    with pytest.raises(ValidationError, match="but not jdbc:postgresql://"):
        SOURCE.validate_python("jdbc:postgresql://db/shop?password=hunter2")

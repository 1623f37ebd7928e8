import re
import tomllib

import pytest

from driftkeel.core.errors import InputError
from driftkeel.monitor import config as module
from driftkeel.monitor.config import build_config, load_config, watch_config
from driftkeel.monitor.daemon.preflight import preflight
from driftkeel.monitor.settings import StreamSettings
from tests import manual

PAGE = "docs/configuration.md"
STREAM = '\n[streams.s]\ntarget = "y"\n'
TOKEN = "0123456789abcdef"


@pytest.fixture(autouse=True)
def no_tokens(monkeypatch):
    monkeypatch.delenv("DRIFTKEEL_TOKEN", raising=False)
    monkeypatch.delenv("DRIFTKEEL_READ_TOKEN", raising=False)


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "c.toml").write_text(text, encoding)
        return load_config(tmp_path / "c.toml")

    return load


def test_paths_start_from_the_file(load, tmp_path):
    config = load(STREAM + 'reference = "train.csv"\nsource = { kind = "folder", path = "in" }', "utf-8-sig")
    assert (config.data_dir, config.listen) == (str(tmp_path / "data"), "127.0.0.1:9464")
    assert config.streams["s"].reference == (str(tmp_path / "train.csv"),)
    assert config.streams["s"].source.path == str(tmp_path / "in")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no stream"),
        ("listen = ", "not TOML"),
        ('listen = "9464"' + STREAM, "listen = '9464'.*127.0.0.1:9464"),
        ('listen = "localhost:70000"' + STREAM, "1 to 65535"),
        ('data_dri = "x"' + STREAM, "Did you mean 'data_dir'"),
        (STREAM + "window = 0", "streams.s.window = 0.*whole number"),
        (STREAM + 'selector = "pearsn"', "Did you mean 'pearson'"),
        (STREAM + 'similarity = "jacard"', "Did you mean 'jaccard'"),
        (STREAM + "[schedule]\nstability = -1", "schedule.stability = -1.*greater than 0"),
        ('[streams."../up"]', "cannot be a name"),
        ('[streams."a\\n"]', "cannot be a name"),
        ("[streams.lock]", "cannot be a name"),
        ("[streams.a]\n[streams.A]", "only in case"),
        (STREAM + 'source = { kind = "folder", path = "." }', "own data"),
        (STREAM + 'source = { kind = "folder", path = "**/*.parquet" }', "own data"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_a_glob_beside_the_data_is_allowed(load):
    assert load(STREAM + 'source = { kind = "folder", path = "*.parquet" }').streams


@pytest.mark.parametrize(
    "text",
    [
        'token = "hunter2hunter2hunter2"',
        '[webhooks.w]\nformat = "slack"\nurl = "https://hooks.example/hunter2"',
        '[webhooks.w]\nurl = "https://me:hunter2@hooks.example/"',
    ],
)
def test_a_secret_in_the_file_is_refused_and_not_repeated(load, text):
    with pytest.raises(InputError, match='env = "NAME"') as caught:
        load(text + STREAM)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]", "192.0.2.1", "monitor.example", "localhost.example"])
def test_beyond_loopback_needs_a_token(load, monkeypatch, host):
    config = load(f'listen = "{host}:9464"' + STREAM)
    with pytest.raises(InputError, match="needs a token"):
        preflight(config)
    monkeypatch.setenv("DRIFTKEEL_READ_TOKEN", TOKEN)
    preflight(config)
    assert config.tokens() == (None, TOKEN)


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2", "localhost", "[::1]"])
def test_loopback_needs_none(load, host):
    config = load(f'listen = "{host}:9464"' + STREAM)
    preflight(config)
    assert config.tokens() == (None, None)


def test_tokens_must_be_long_and_differ(load, tmp_path, monkeypatch):
    config = load('token = { file = "token" }' + STREAM)
    (tmp_path / "token").write_text("short\n")
    with pytest.raises(InputError, match="16 or more"):
        config.tokens()
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    assert config.tokens() == (TOKEN, None)
    monkeypatch.setenv("DRIFTKEEL_READ_TOKEN", TOKEN)
    with pytest.raises(InputError, match="same as token"):
        config.tokens()


def test_watch_names_the_stream_after_the_folder(tmp_path):
    (folder := tmp_path / "orders").mkdir()
    for watched in (folder, f"{folder}/", folder / "*.csv", folder / "part-*.csv"):
        assert list(watch_config(str(watched), None, {}).streams) == ["orders"]
    with pytest.raises(InputError, match="no folder"):
        watch_config(str(tmp_path / "absent"), None, {})


def test_watch_replaces_the_source_of_the_stream_named(load, tmp_path):
    (folder := tmp_path / "in").mkdir()
    config = load(STREAM + "[streams.other]")
    streams = module.with_watch(config, str(folder), "s").streams
    assert (streams["s"].source.path, streams["s"].target) == (str(folder), "y")
    assert streams["other"] == config.streams["other"]
    with pytest.raises(InputError, match="--name: s, other"):
        module.with_watch(config, str(folder), None)
    with pytest.raises(InputError, match="own data"):
        module.with_watch(config, str(tmp_path), "s")


@pytest.mark.parametrize(
    "model", [module.Config, module.Schedule, module.Limits, module.Webhook, StreamSettings]
)
def test_the_manual_has_a_row_for_every_setting(model):
    documented = re.findall(r"^\| `(\w+)` \|", manual.read(PAGE), re.MULTILINE)
    assert [name for name in model.model_fields if name not in documented] == []


def test_the_manuals_examples_are_valid(tmp_path):
    for example in manual.examples(PAGE, "toml"):
        assert build_config({"streams": {"s": {}}} | tomllib.loads(example), tmp_path).streams

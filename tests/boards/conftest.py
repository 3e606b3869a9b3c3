import pytest

from hubbub_host.boards import discovery, image


@pytest.fixture(autouse=True)
def nothing_outside(monkeypatch, tmp_path):
    """No test here may meet a real board, the user's virtual ones, their cached images or the real download site."""
    monkeypatch.setattr(discovery.list_ports, "comports", list)
    monkeypatch.setattr(discovery, "served_ports", list)
    monkeypatch.delenv(discovery.PORTS_VARIABLE, raising=False)
    monkeypatch.setattr(image, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    monkeypatch.setenv(image.SITE_VARIABLE, (tmp_path / "no-site").as_uri())

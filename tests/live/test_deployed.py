"""A deployed network on the live page."""

import re

from playwright.sync_api import expect

from gateways import Site
from hubbub_host.live import deployed


def test_the_page_shows_readings_the_answer_and_who_is_silent(page, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(deployed, "_MOMENTS_MAX", 3)
    site = Site(tmp_path, ["1", "2", "<b>3"])
    with deployed.showing(site.network) as show:
        page.goto(re.search(r"http://\S+", capsys.readouterr().out)[0])
        expect(page.locator("#title")).to_contain_text(re.compile("The mean, .* of celsius.* in the field"))
        show(site.round())
        expect(page.locator("#headline")).to_have_text("All 3 nodes agree")
        expect(page.locator("#target")).to_have_text("21.1")
        page.select_option("#pick", label="2")
        expect(page.locator("#card-values")).to_contain_text("celsius 21.1humidity 60battery_v 3.7celsius_mean 21.1")
        expect(page.locator("#power")).to_be_hidden()

        site.emulator.stations[2].switch_off()
        site.readings[1]["lux"] = 900  # The page loads itself again for it.
        for _ in range(4):
            show(site.round())
        expect(page.locator("#headline")).to_have_text("2 of 3 nodes agree, 1 silent")
        expect(page.locator("#marks")).to_contain_text("Node <b>3 went silent")
        page.select_option("#column", label="lux: readings")
        history = re.compile('"history".*"column":11')
        with page.expect_response(lambda response: history.search(response.request.post_data or "")) as asked:
            page.select_option("#span", "whole")
        assert asked.value.json()["curves"] == [[None] * 3, [900] * 3, [None] * 3]  # Only the last moments are kept.

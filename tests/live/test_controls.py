"""Breaking a ring of six with a mouse, with the keys alone and with a finger."""

import numpy as np
from playwright.sync_api import expect

from live.live_page import (
    READINGS,
    events,
    expect_agreement,
    expect_all_in_sight,
    expect_groups,
    on_network,
    place,
    start_paused,
    wait_until,
)


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def beyond(start, end, pixels):
    """The point that far past the end."""
    return end + pixels * (end - start) / np.linalg.norm(end - start)


def expect_halo(page, node, group):
    """It has the colour of the group's dot."""
    dot = page.locator("#groups .dot").nth(group).evaluate(r"(dot) => dot.style.background.match(/\d+/g).map(Number)")
    script = """const [x, y] = network.points[it];
        return [...network.surface.pen.getImageData(x, y + 1.25 * network.radius, 1, 1).data].slice(0, 3)"""
    wait_until(page, lambda: np.allclose(on_network(page, script, node), dot, atol=3))


def cut_links(folder):
    return [detail["nodes"] for _, detail in events(folder, "cut_link")]


def test_a_lecturer_breaks_a_paused_ring_with_a_mouse(tmp_path, page, serve):
    out = start_paused(page, serve, tmp_path)
    headline, last = page.locator("#headline"), page.locator("#marks .now")
    middle, link = place(page, *range(6)), place(page, 0, 1)
    drag(page, beyond(middle, link, -15), beyond(middle, link, 15))  # A click that slips across a link.

    title = page.locator("#title").bounding_box()
    drag(page, (middle[0] + 40, title["y"] + 5), np.add(middle, (40, 0)))  # From above the picture, over its text.
    expect(last).to_contain_text("Link ")
    assert page.evaluate("String(getSelection())") == ""
    assert len(cut_links(out)) == 1
    page.click("#mend")
    expect(last).to_contain_text("healed")

    first, second = place(page, 3, 4), place(page, 5, 0)
    drag(page, beyond(second, first, 10), beyond(first, second, 10))
    expect_groups(page, READINGS[:4], READINGS[4:])
    expect_agreement(page, "0 of 6 nodes on target, in 2 groups", READINGS[:4])
    waiting = ["4 nodes have not yet missed their neighbours across the cut.", "from just before the change"]
    expect(page.locator("#waiting p")).to_contain_text(waiting)
    expect_all_in_sight(page)
    expect_halo(page, node=0, group=0)
    expect_halo(page, node=5, group=1)
    page.click("#pause")
    expect(headline).to_have_text("All 6 nodes on target, in 2 groups")
    expect(page.locator("#waiting")).to_be_empty()
    page.click("#mend")
    expect(page.locator("#groups")).to_be_empty()

    for node in (0, 1):
        page.mouse.click(*place(page, node))
        expect(page.locator("#card-name")).to_have_text(f"Node {node + 1}")
        page.get_by_role("button", name="Cut off", exact=True).click()
        expect(last).to_contain_text(f"Node {node + 1} cut off")
    page.get_by_role("button", name="Rejoin").click()
    expect_groups(page, READINGS[1:], ("1", READINGS[0]))
    page.click("#reboot")
    expect(last).to_contain_text("Node 2 rebooted")
    page.click("#mend")
    expect_agreement(page, "All 6 nodes on target", READINGS)
    assert events(out, "heal", "reboot") == [
        ("heal", {"nodes": [1]}),
        ("reboot", {"nodes": [1]}),
        ("heal", {"nodes": [0]}),
    ]


def test_all_can_be_done_by_keys_and_a_lost_connection_comes_back(tmp_path, page, serve):
    out = start_paused(page, serve, tmp_path)
    last, speed = page.locator("#marks .now"), page.locator("#speed")

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    def tab_to(name):
        for _ in range(30):
            press("Tab")
            if page.evaluate("document.activeElement.id") == name:
                return
        raise AssertionError(f"Tab does not reach {name}")

    tab_to("speed")
    press("ArrowUp")
    wait_until(page, lambda: events(out, "speed")[-1][1] == {"speed": 10})
    press(" ")  # The keys work with the focus still in the menu.
    expect(page.locator("#pause")).to_have_text("Pause")
    press("-")
    expect(speed).to_have_value("5")
    press(" ")
    expect(page.locator("#pause")).to_have_text("Play")

    press("/", "ArrowRight", "Escape", "/", "ArrowLeft", "ArrowLeft", "ArrowLeft")
    expect(page.locator("#split-cut")).to_have_text("Cut 2 links")
    left = on_network(page, "return network.points.map(([x]) => x < network.knife[0][0])")
    press("Enter")
    sides = sorted(
        ([value for value, side in zip(READINGS, left, strict=True) if side == it] for it in (0, 1)), key=len
    )
    expect_groups(page, *sides[::-1])
    tab_to("mend")
    press("Enter")
    expect(last).to_contain_text("2 links healed")

    tab_to("pick")
    press("3")
    expect(page.locator("#card-name")).to_have_text("Node 3")
    tab_to("link")
    press("ArrowDown", "Tab", "Enter")
    expect(last).to_contain_text("Link 3 – 4 cut")
    expect(page.locator("#toggle-link")).to_have_text("Heal link")
    press("Escape", "?")
    expect(page.get_by_role("dialog")).to_contain_text("Split the network")
    press("Escape", "ArrowLeft")
    expect(page.locator("#follow")).to_be_visible()
    press("PageDown")  # To the last action, which is now.
    expect(page.locator("#follow")).to_be_hidden()
    assert len(cut_links(out)) == 3

    page.context.set_offline(True)
    expect(page.locator("#message")).to_contain_text("Trying again")
    page.context.set_offline(False)
    expect(page.locator("#message")).to_be_hidden()
    press(" ")
    expect(page.locator("#pause")).to_have_text("Pause")


def test_on_a_phone_a_swipe_scrolls_and_a_split_is_asked_for(tmp_path, phone, serve):
    out = start_paused(phone, serve, tmp_path)
    screen = phone.context.new_cdp_session(phone)

    def swipe(start, end):
        for step, (x, y) in enumerate(np.linspace(start, end, 6)):
            kind = "touchMove" if step else "touchStart"
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    expect_all_in_sight(phone)
    phone.touchscreen.tap(*place(phone, 0))
    expect(phone.locator("#card-name")).to_have_text("Node 1")
    expect(phone.locator("#card")).to_be_in_viewport(ratio=1)
    phone.tap("#close")

    phone.tap("#split")
    first, second = place(phone, 3, 4), place(phone, 5, 0)
    swipe(beyond(second, first, 10), beyond(first, second, 10))
    expect_groups(phone, READINGS[:4], READINGS[4:])
    phone.evaluate("scrollTo(0, 0)")
    expect_all_in_sight(phone)

    link = place(phone, 1, 2)
    swipe(link - (30, 0), np.add(link, (30, 0)))
    swipe(link, link - (0, 200))
    phone.wait_for_function("() => scrollY > 50")
    expect(phone.locator("#help-open")).to_be_in_viewport(ratio=1)
    phone.locator("#mend").press("Enter")  # A tap might only stop the scrolling.
    expect(phone.locator("#groups")).to_be_empty()
    assert cut_links(out) == [[0, 5], [3, 4]]

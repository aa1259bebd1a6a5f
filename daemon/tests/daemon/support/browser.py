"""Uses the web page in headless Chromium, as its readers would. `web.rs` sets up each scene and names it here."""

import json
import math
import re
import shutil
import sys
from urllib.parse import urlencode

from playwright.sync_api import expect, sync_playwright

LAPTOP, PHONE = {"width": 1366, "height": 720}, {"width": 390, "height": 780}
PATIENCE = 90_000
expect.set_options(timeout=PATIENCE)

# Whether the canvas has pixels in the colour of the plotted node.
IS_PAINTED = """box => {
    const canvas = box.querySelector("canvas");
    if (!canvas) return false;
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const own = getComputedStyle(box).getPropertyValue("--own").match(/\\w\\w/g).map(pair => parseInt(pair, 16));
    return data.some((_, at) => at % 4 === 0 && own.every((level, channel) => data[at + channel] === level));
}"""


class Reader:
    """One browser profile. It notes script errors, breaches of the policy, and requests to anywhere else."""

    def __init__(self, browser, home, **options):
        self.home, self.faults = home, []
        self.context = browser.new_context(**{"viewport": LAPTOP, "timezone_id": "Asia/Shanghai", **options})
        self.context.set_default_timeout(PATIENCE)
        self.page = self.context.new_page()
        self.page.on("pageerror", lambda error: self.faults.append(error))
        self.page.on("console", lambda line: "Security Policy" in line.text and self.faults.append(line.text))
        self.page.on("request", lambda request: request.url.startswith(home) or self.faults.append(request.url))

    def open(self, path="", **query):
        answer = self.page.goto(self.home + path + (f"?{urlencode(query)}" if query else ""))
        self.check()
        return answer.status

    def check(self):
        self.page.wait_for_load_state()
        assert not self.faults, self.faults
        assert self.page.locator("main img, main script, main iframe").count() == 0, "users' text became markup"
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), f"{self.page.url} is too wide"

    def see_plot(self, selector):
        """The first plot is painted, and whole above the fold."""
        plot = self.page.locator(selector).first
        expect(plot.locator("canvas")).to_be_in_viewport(ratio=0.99)
        for _ in range(600):
            if plot.evaluate(IS_PAINTED):
                return plot
            plot.evaluate("() => new Promise(requestAnimationFrame)")
        raise AssertionError("the plot stayed blank")

    def sql(self, text):
        answer = self.context.request.post(self.home + "/api/v1/sql", data={"sql": text})
        assert answer.ok, f"{text}: {answer.text()}"
        return answer.json()["rows"]

    def reproduce(self, card):
        """The card's SQL gives the numbers that its plot draws."""
        drawing = json.loads(card.locator(".plot").get_attribute("data-drawing"))
        comparisons, values = map(self.sql, card.locator("pre.sql").all_text_contents())
        own = drawing["lines"][0]
        drawn = [value for value in own["values"] if value is not None]
        subject = "" if own["label"] == "whole cluster" else own["label"]
        for rows in (
            [row for row in comparisons if row["baseline"] == "peer_nodes"],
            [row for row in values if row["instance"] == subject],
        ):
            queried = [row["value"] for row in rows if row["value"] is not None]
            assert drawn and all(math.isclose(*pair, rel_tol=1e-6) for pair in zip(drawn, queried, strict=True))


def tell_the_test(words):
    print(words, flush=True)


def incident(browser, url, secret, node, statement):
    def holding(token, **options):
        return Reader(browser, url, http_credentials={"username": token, "password": secret + token}, **options)

    reader = holding("all")
    page = reader.page
    reader.open("/")
    expect(page.locator("h1")).to_have_text("1 open incident, and 1 cluster that cannot be checked")
    expect(page.locator("tbody .badge")).to_have_text(["major", "not checked"])

    # By keyboard: past the bar, and into the first incident.
    for key in ("Tab", "Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("A store's read pool works far harder than its peers'")
    link = page.url.removeprefix(url)
    expect(page.locator(".facts.first")).to_contain_text(node)
    expect(page.locator(".facts .unchecked")).to_contain_text("yesterday and last week: no history")
    expect(page.locator(".facts .unchecked")).to_be_in_viewport()
    expect(page.locator(".classes h3").first).to_contain_text("read_path_hotspot")
    expect(page.locator(".classes .against").first).to_contain_text("tidb_cpu_not_high")
    expect(page.locator(".findings pre").first).to_contain_text(statement)
    expect(page.locator(".plan").first).to_contain_text("TableRangeScan")
    expect(page.locator(".timeline")).to_contain_text("tikv_cpu_hot_node")
    plot = reader.see_plot(".hero .plot")
    reader.check()
    open_tags = {row["tag"] for row in reader.sql("SELECT tag FROM tags WHERE cluster = 'hot' AND ended_at IS NULL")}
    assert open_tags <= set(page.locator(".tags code").all_text_contents()) and len(open_tags) > 15
    for card in page.locator(".card:has(.plot)").all()[:6]:
        reader.reproduce(card)
    assert reader.sql(page.locator("[id$=statements] pre.sql").text_content())[0]["runs"] > 0

    tell_the_test("has read")
    hour = int(page.locator(".facts time").first.text_content()[:2])
    page.click("#zone")
    expect(page.locator(".facts .big").nth(1)).to_have_text(re.compile(f"{(hour + 8) % 24:02}:.. Asia/Shanghai"))

    # An update leaves the reader where they were.
    summary = page.locator("[id$=tags] summary").first
    summary.click()
    top, made = summary.bounding_box()["y"], page.get_attribute("main", "data-made")
    expect(page.locator("main")).not_to_have_attribute("data-made", made)
    expect(summary).to_be_focused()
    assert page.locator("details[open]").count() == 1 and abs(summary.bounding_box()["y"] - top) < 2
    expect(page.locator(".facts .zone")).to_have_text("Asia/Shanghai")

    plot.press("End")
    expect(plot.locator(".tip")).to_contain_text(node)
    plot.press("Enter")
    expect(page.locator("#explanation li", has_text="tikv_unified_read_high").first).to_contain_text("open for")
    reader.see_plot("#picture .plot")

    tell_the_test("has followed")
    phone = holding("all", viewport=PHONE, color_scheme="dark")
    for path in ("/", "/incidents", "/sources", "/silences", "/sql", "/cluster?id=hot", link + "&utm_source=ticket"):
        assert phone.open(path) == 200
    phone.see_plot(".hero .plot")
    assert phone.page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(16, 19, 24)"
    phone.context.close()

    # From a page of another origin, as in a ticket.
    visitor = holding("all").page
    visitor.set_content(f'<a href="{url}{link}">incident</a>')
    visitor.click("a")
    expect(visitor.locator(".facts.first")).to_contain_text(node)
    visitor.close()

    tell_the_test("has shared")
    limited = holding("old")
    for path in ("/", "/incidents", "/sources", "/silences"):
        assert limited.open(path) == 200 and not re.search(r"\bhot\b", limited.page.content()), path
    expect(limited.page.locator("#no-role")).to_be_visible()
    for path in (link, "/cluster?id=hot", "/incidents?cluster=hot", "/signal?cluster=hot&signal=tikv_cpu"):
        assert limited.open(path) == 403 and node not in limited.page.content()
    limited.context.close()

    reader.open("/silences", cluster="old")
    page.select_option("[name=cluster]", "hot")
    page.fill("[name=tags]", "tikv_cpu_hot_nod")
    page.fill("[name=comment]", statement)
    page.keyboard.press("Enter")
    expect(page.locator("#outcome")).to_contain_text("there is no tag")
    page.fill("[name=tags]", "tikv_*")
    page.keyboard.press("Enter")
    expect(page.locator("#list td")).to_contain_text(["active", "hot", "tikv_*", statement])
    expect(page.locator("[name=comment]")).to_have_value(statement)
    expect(page.locator("[name=cluster]")).to_have_value("hot")
    expect(page.locator("[name=tags]")).to_be_focused()
    reader.check()
    page.click("[data-expire]")
    expect(page.locator("#outcome")).to_contain_text("has expired")

    reader.open("/")
    tell_the_test("now stop the daemon")
    expect(page.locator("#lost")).to_contain_text("sigtag does not answer")
    expect(page.locator("main")).to_have_css("filter", "grayscale(1)")


def names(browser, url, cluster, node):
    reader = Reader(browser, url)
    page = reader.page
    reader.open("/")
    expect(page.locator("h1")).to_have_text("No data has arrived yet")
    expect(page.locator("main")).to_contain_text(f"{url}/api/v1/write")
    tell_the_test("now send samples")
    expect(page.locator("tbody .badge")).to_have_text("open tags")
    reader.check()

    page.click("tbody a")
    expect(page.locator("h1")).to_have_text(cluster)
    card = page.locator("#tags .card").first
    expect(card.locator(".legend .own")).to_have_text(node)
    reader.reproduce(card)
    reader.check()
    card.locator("summary").click()
    card.get_by_text("Run").last.click()
    expect(page.locator("#answer tbody")).to_contain_text(node)
    page.fill("textarea", "DROP TABLE tags")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#outcome")).to_contain_text("read-only")
    reader.check()

    assert reader.open("/signal", cluster=cluster, signal="latency") == 200
    expect(page.locator("h1")).to_have_text(f"latency on {node}")
    expect(page.locator(".legend .other")).to_have_text("59 others (highest, median, lowest)")
    reader.see_plot(".plot")
    for path, query, status in [
        ("/sources", {}, 200),
        ("/silences", {"cluster": cluster}, 200),
        ("/sql", {"q": f"</textarea>{node}"}, 200),
        ("/incident", {"id": f"{cluster}/{node}"}, 404),
        ("/signal", {"cluster": cluster, "signal": node, "instance": node}, 200),
        ("/signal", {"cluster": cluster, "signal": "latency", "at": node}, 400),
        ("/signal", {"cluster": cluster, "signal": "latency", "at": "0001-01-01", "span": "9000d"}, 200),
    ]:
        assert reader.open(path, **query) == status, (path, query)


def saved(browser, url, node):
    reader = Reader(browser, url, offline=True, viewport=PHONE)
    reader.open()
    expect(reader.page.locator(".facts.first")).to_contain_text(node)
    reader.see_plot(".hero .plot")
    assert reader.page.locator("a:not([href^='#']), [src], link").count() == 0
    reader.check()


if __name__ == "__main__":
    chromium = shutil.which("chromium") or sys.exit("there is no chromium: run scripts/setup --tests")
    with sync_playwright() as playwright:
        # No name resolves, so that the browser's own background requests go nowhere.
        flags = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        scene = {"incident": incident, "names": names, "saved": saved}[sys.argv[1]]
        scene(playwright.chromium.launch(executable_path=chromium, args=flags), *sys.argv[2:])
    print("all seen")

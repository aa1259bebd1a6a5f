// What a page and a saved file share: plots, the time zone, and copying. Users' text is only ever set as text.
"use strict";

const sigtag = (() => {
  const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const darkness = matchMedia("(prefers-color-scheme: dark)");
  const charts = new Map();
  let zone = "UTC";
  let clock;

  function element(tag, className, ...children) {
    const made = Object.assign(document.createElement(tag), { className });
    made.append(...children);
    return made;
  }

  // Storage is refused in a sandboxed preview of an attachment. The choice then lasts until the page closes.
  function storage(use) {
    try {
      return use(localStorage);
    } catch {
      return null;
    }
  }

  function setZone(name) {
    zone = name;
    // Swedish dates are ISO 8601 dates.
    clock = new Intl.DateTimeFormat("sv", { timeZone: zone, dateStyle: "short", timeStyle: "medium" });
    localise(document);
    document.querySelectorAll(".plot").forEach(draw);
  }

  function written(millis, form) {
    const [from, to] = { day: [0, 10], clock: [11, 16], second: [11, 19], minute: [0, 16], whole: [0, 19] }[form];
    return clock.format(millis).slice(from, to);
  }

  function localise(root) {
    for (const time of root.querySelectorAll("time")) time.textContent = written(Date.parse(time.dateTime), time.dataset.form);
    for (const name of root.querySelectorAll(".zone")) name.textContent = zone;
  }

  // Later kinds are drawn over earlier ones. Each differs by more than its colour.
  const STROKES = {
    low: { width: 0 },
    high: { width: 0 },
    other: { width: 1 },
    limit: { width: 1.25, dash: [10, 3, 2, 3] },
    week: { width: 1.75, dash: [2, 3] },
    yesterday: { width: 1.5, dash: [6, 4] },
    tagged: { width: 1.25 },
    own: { width: 2.5 },
  };
  const KINDS = Object.keys(STROKES);

  const brief = name => (/^[0-9a-f]{64}$/.test(name) ? `statement ${name.slice(0, 12)}` : name);

  function legend(box, drawing) {
    const key = (kind, label) => element("span", `key ${kind}`, element("bdi", "", brief(label)));
    const labels = kind => drawing.lines.filter(line => line.kind === kind).map(line => line.label);
    const several = (kind, words) => (labels(kind).length > 1 ? [words(labels(kind))] : labels(kind));
    const keys = [
      ["own", labels("own")],
      ["tagged", several("tagged", all => `${all.length} more with the tag`)],
      ["other", labels("other").length ? [drawing.others] : []],
      ...["yesterday", "week", "limit", "high"].map(kind => [kind, labels(kind)]),
      ["shade", drawing.shaded ? [box.closest(".story") ? "incident" : "tag open"] : []],
      ["none", box.dataset.lacks ? [`no history for ${box.dataset.lacks}`] : []],
    ];
    return element("div", "legend", ...keys.flatMap(([kind, all]) => all.map(label => key(kind, label))));
  }

  function readout(drawing, index, amount) {
    const value = line => amount(line.values[index] === null ? null : line.values[index] * drawing.scale);
    const row = (line, text) => element("div", "", element("span", `key ${line.kind}`, brief(line.label)), element("b", "", text));
    const low = drawing.lines.find(line => line.kind === "low");
    const rows = drawing.lines.filter(line => line !== low);
    return [
      element("div", "soft", `${written(drawing.times[index] * 1000, "whole")} ${zone}`),
      ...rows.map(line => row(line, line.kind === "high" ? `${value(low)} to ${value(line)}` : value(line))),
    ];
  }

  function chart(box, canvas, drawing) {
    const style = getComputedStyle(box);
    const colour = name => style.getPropertyValue(`--${name}`);
    const amount = value => (value === null ? "–" : value === 0 ? "0" : `${Number(value.toPrecision(4))}${drawing.suffix}`);
    const lines = [...drawing.lines].sort((left, right) => KINDS.indexOf(left.kind) - KINDS.indexOf(right.kind));
    const position = kind => lines.findIndex(line => line.kind === kind) + 1;
    const tip = element("div", "tip");
    tip.ariaLive = "polite";
    const axis = { stroke: colour("soft"), font: `11px ${style.fontFamily}`, grid: { stroke: colour("grid"), width: 1 }, ticks: { show: false } };
    const [from, to] = drawing.range;

    const mark = plot => {
      const { ctx, bbox } = plot;
      const x = at => Math.min(Math.max(plot.valToPos(at, "x", true), bbox.left), bbox.left + bbox.width);
      const fill = (name, start, width) => ((ctx.fillStyle = colour(name)), ctx.fillRect(start, bbox.top, width, bbox.height));
      ctx.save();
      if (drawing.shaded) fill("shade", x(drawing.shaded[0]), Math.max(x(drawing.shaded[1]) - x(drawing.shaded[0]), 3));
      if (drawing.moment) fill("text", x(drawing.moment) - devicePixelRatio / 2, devicePixelRatio);
      ctx.restore();
    };
    const tell = plot => {
      const { idx, left } = plot.cursor;
      tip.replaceChildren(...(idx === null || left < 0 ? [] : readout(drawing, idx, amount)));
      tip.classList.toggle("right", left < plot.over.clientWidth / 2);
    };
    const tick = (at, gap) => {
      const text = written(at * 1000, "whole");
      return gap >= 86400 || text.endsWith("00:00:00") ? text.slice(5, 10) : text.slice(11, gap < 60 ? 19 : 16);
    };
    // A value with no neighbour makes no line.
    const lonely = (plot, series) => {
      const values = plot.data[series];
      return values.flatMap((value, at) => (value !== null && values[at - 1] == null && values[at + 1] == null ? [at] : []));
    };
    const series = ({ kind }) => {
      const points = kind === "own" || kind === "tagged" ? { show: true, filter: lonely, size: 6, fill: colour(kind) } : { show: false };
      return { ...STROKES[kind], dash: STROKES[kind].dash?.map(length => length * devicePixelRatio), stroke: colour(kind), points };
    };
    const options = {
      width: canvas.clientWidth,
      height: canvas.clientHeight,
      padding: [8, 14, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false } },
      tzDate: at => uPlot.tzDate(new Date(at * 1000), zone),
      scales: {
        x: { range: () => [from, to] },
        y: { range: (_, least, most) => [Math.min(0, least * 1.08), most > 0 ? most * 1.08 : least < 0 ? 0 : 1] },
      },
      axes: [
        { ...axis, size: 24, space: 64, values: (_plot, all, _axis, _space, gap) => all.map(at => tick(at, gap)) },
        { ...axis, space: 34, size: (_, all) => 14 + 6.3 * Math.max(2, ...(all ?? []).map(text => text.length)), values: (_, all) => all.map(amount) },
      ],
      series: [{}, ...lines.map(series)],
      bands: position("high") ? [{ series: [position("high"), position("low")], fill: colour("band") }] : [],
      hooks: { drawClear: [mark], setCursor: [tell] },
    };
    // A band without a lower edge reaches down to zero.
    const highs = lines[position("high") - 1]?.values;
    const scaled = line => line.values.map((value, at) => (value !== null ? value * drawing.scale : line.kind === "low" && highs[at] !== null ? 0 : null));
    const plot = new uPlot(options, [drawing.times, ...lines.map(scaled)], canvas);
    plot.over.append(tip);
    return plot;
  }

  // A long page has dozens of plots, so each is painted only once it comes near the screen.
  const nearby = new IntersectionObserver(entries => entries.forEach(entry => entry.isIntersecting && paint(entry.target)), { rootMargin: "600px" });
  const resized = new ResizeObserver(entries => {
    for (const { target } of entries) charts.get(target.parentNode)?.setSize({ width: target.clientWidth, height: target.clientHeight });
  });

  function paint(box) {
    nearby.unobserve(box);
    if (charts.has(box)) return;
    charts.set(box, chart(box, box.firstChild, JSON.parse(box.dataset.drawing)));
    resized.observe(box.firstChild);
  }

  function draw(box) {
    const wasPainted = charts.has(box);
    for (const [own, plot] of charts) {
      if (own !== box && own.isConnected) continue;
      resized.unobserve(own.firstChild);
      plot.destroy();
      charts.delete(own);
    }
    box.replaceChildren(element("div", "canvas"), legend(box, JSON.parse(box.dataset.drawing)));
    if (wasPainted) paint(box);
    else nearby.observe(box);
  }

  function explain(box) {
    const plot = charts.get(box);
    if (!box.dataset.explain || plot?.cursor.idx == null) return;
    const link = new URL(box.dataset.explain, location.origin);
    link.searchParams.set("at", new Date(plot.data[0][plot.cursor.idx] * 1000).toISOString().replace(".000", ""));
    link.searchParams.set("span", new URLSearchParams(location.search).get("span") ?? "");
    location.assign(link);
  }

  document.addEventListener("keydown", event => {
    const plot = charts.get(event.target);
    if (!plot || event.altKey || event.metaKey || event.ctrlKey) return;
    if (event.key === "Enter") return explain(event.target);
    const last = plot.data[0].length - 1;
    const now = plot.cursor.idx ?? last + 1;
    const next = { ArrowLeft: now - 1, ArrowRight: now + 1, Home: 0, End: last }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    plot.setCursor({ left: plot.valToPos(plot.data[0][Math.min(Math.max(next, 0), last)], "x"), top: 1 });
  });
  document.addEventListener("focusout", event => charts.get(event.target)?.setCursor({ left: -10, top: -10 }));

  async function copy(button) {
    const source = button.closest(".query")?.querySelector("pre");
    const link = new URL(button.dataset.copy === "link" ? location.pathname + location.search : button.dataset.copy, document.baseURI);
    link.username = link.password = "";
    const text = source?.textContent ?? link.href;
    try {
      await navigator.clipboard.writeText(text);
      button.classList.add("done");
      setTimeout(() => button.classList.remove("done"), 1500);
    } catch {
      // Browsers keep the clipboard from pages on plain HTTP.
      if (source) getSelection().selectAllChildren(source);
      else prompt("Copy this link", text);
    }
  }

  document.addEventListener("click", event => {
    // On a touch screen a tap reads the values, and the link under the plot explains them.
    if (event.target.closest(".u-over") && event.pointerType !== "touch") explain(event.target.closest(".plot"));
    if (event.target.matches("[data-copy]")) copy(event.target);
    if (event.target.closest("#zone")) {
      setZone(zone === "UTC" ? ownZone : "UTC");
      storage(kept => kept.setItem("sigtag-zone", zone === "UTC" ? "utc" : "own"));
    }
  });
  darkness.addEventListener("change", () => setZone(zone));
  addEventListener("beforeprint", () => document.querySelectorAll(".plot").forEach(paint));
  setZone(storage(kept => kept.getItem("sigtag-zone")) === "own" ? ownZone : "UTC");

  return { draw, element, localise, written };
})();

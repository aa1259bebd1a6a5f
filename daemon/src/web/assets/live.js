// Keeps a served page current by asking for it again and changing only what differs. Also sends its two forms.
"use strict";

(() => {
  const { draw, element, localise, written } = sigtag;
  const PATIENCE = 15000;
  const byId = id => document.getElementById(id);
  // `fetch` refuses an address that holds a user and a password, as the page's own may.
  const address = path => new URL(location.origin + path);
  const interval = () => byId("main").dataset.every * 1000;
  const assets = page => page.querySelector("script").getAttribute("src");
  let timer;
  let asked = 0;
  let heardAt = Date.now();

  function show(trouble) {
    const made = Date.parse(byId("main").dataset.made);
    const zone = document.querySelector(".zone").textContent;
    const words = trouble && `Not live: ${trouble}. This is how things stood at ${written(made, "whole")} ${zone}. Trying again…`;
    document.body.classList.toggle("lost", Boolean(trouble));
    byId("live").textContent = trouble ? "not live" : "live";
    byId("lost").hidden = !trouble;
    // A screen reader would read the same alert out again.
    if (byId("lost").textContent !== words) byId("lost").textContent = words;
    document.title = (trouble ? "Not live · " : "") + document.title.replace(/^Not live · /, "");
  }

  function beforeNodeMorphed(old, fresh) {
    if (old.matches?.(".plot") && fresh.matches(".plot")) {
      // A reader who is on a plot's values keeps them until moving on.
      if (old.dataset.drawing !== fresh.dataset.drawing && !old.querySelector(".tip:not(:empty)")) {
        Object.assign(old.dataset, fresh.dataset);
        draw(old);
      }
      return false;
    }
    if (old.matches?.("select") && old !== document.activeElement) {
      // Its options may change, and the reader's choice stays.
      for (const option of fresh.options) option.toggleAttribute("selected", option.value === old.value);
      return true;
    }
    return !old.matches?.("input, textarea, select, [data-keep]");
  }

  function update(page) {
    localise(page);
    const focused = document.activeElement;
    const callbacks = { beforeNodeMorphed, beforeAttributeUpdated: name => name !== "open" };
    Idiomorph.morph(byId("main"), page.getElementById("main"), { callbacks });
    document.querySelectorAll(".plot:empty").forEach(draw);
    if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
    document.title = page.title;
  }

  async function refresh() {
    clearTimeout(timer);
    const turn = ++asked;
    let trouble = "";
    try {
      const answer = await fetch(address(location.pathname + location.search), { signal: AbortSignal.timeout(PATIENCE) });
      const page = new DOMParser().parseFromString(await answer.text(), "text/html");
      if (turn !== asked) return;
      const cause = page.getElementById("cause")?.textContent;
      if (answer.status === 401) trouble = "sigtag no longer accepts your credentials";
      else if (!page.getElementById("main") || (!answer.ok && !byId("cause"))) trouble = cause ?? `the answer was HTTP ${answer.status}`;
      else if (assets(page) !== assets(document)) trouble = "sigtag was upgraded, so reload this page";
      else update(page);
    } catch {
      if (turn !== asked) return;
      trouble = "sigtag does not answer";
    }
    if (!trouble) heardAt = Date.now();
    show(trouble);
    timer = setTimeout(() => document.hidden || refresh(), trouble ? 3000 : interval());
  }

  // A hidden tab asks for nothing and a sleeping laptop cannot, so what either shows on waking is old.
  function wake() {
    if (document.hidden) return;
    if (Date.now() - heardAt > interval() + PATIENCE) show("this page was asleep");
    refresh();
  }

  async function call(method, path, body) {
    const headers = { "content-type": "application/json" };
    const answer = await fetch(address(path), { method, headers, body: JSON.stringify(body) }).catch(() => {
      throw new Error("sigtag does not answer");
    });
    // Integers beyond 2^53 keep their digits.
    const exactly = (_, value, context) => (Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value);
    const json = await answer.text().then(text => JSON.parse(text, exactly)).catch(() => null);
    if (!answer.ok || !json) throw new Error(json?.error ?? `The answer was HTTP ${answer.status}`);
    return json;
  }

  // `work` gives the words for its success.
  async function attempt(button, work) {
    if (button.ariaBusy) return;
    const say = (className, textContent) => Object.assign(byId("outcome"), { className, textContent });
    button.ariaBusy = "true";
    say("soft", "Working…");
    await work().then(words => say("soft", words), error => say("refusal", error.message));
    button.ariaBusy = null;
  }

  async function silence(form) {
    const fields = Object.fromEntries(new FormData(form));
    const list = text => text.split(",").map(name => name.trim()).filter(Boolean);
    const made = await call("POST", "/api/v1/silences", { ...fields, tags: list(fields.tags), instances: list(fields.instances) });
    await refresh();
    return `Silence ${made.id} is ${made.state}.`;
  }

  async function expire(id) {
    await call("DELETE", `/api/v1/silences/${encodeURIComponent(id)}`);
    await refresh();
    byId("outcome").focus({ preventScroll: true });
    return `Silence ${id} has expired.`;
  }

  async function query(form) {
    const MOST_ROWS = 1000;
    const sql = form.elements.q.value;
    history.replaceState(null, "", new URL(`?${new URLSearchParams({ q: sql })}`, document.URL));
    byId("answer").replaceChildren();
    const { columns, rows } = await call("POST", "/api/v1/sql", { sql });
    const text = value => (value !== null && typeof value === "object" ? JSON.stringify(value) : String(value));
    const cell = value => element("td", value === null ? "soft" : typeof value === "number" ? "number" : "", text(value));
    const head = element("tr", "", ...columns.map(name => element("th", typeof rows[0]?.[name] === "number" ? "number" : "", name)));
    const body = rows.slice(0, MOST_ROWS).map(row => element("tr", "", ...columns.map(name => cell(row[name]))));
    byId("answer").append(element("table", "", element("thead", "", head), element("tbody", "", ...body)));
    const rest = rows.length > MOST_ROWS ? `, of which the first ${MOST_ROWS} are shown. \`sigtag sql\` prints them all` : "";
    return `${rows.length} row${rows.length === 1 ? "" : "s"}${rest}.`;
  }

  document.addEventListener("submit", event => {
    const send = { silence, sql: query }[event.target.id];
    if (!send) return;
    event.preventDefault();
    attempt(event.target.querySelector(".primary"), () => send(event.target));
  });
  document.addEventListener("click", ({ target }) => {
    if (target.dataset.expire) attempt(target, () => expire(target.dataset.expire));
  });
  document.addEventListener("keydown", event => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.closest("#sql")?.requestSubmit();
  });
  document.addEventListener("visibilitychange", wake);
  addEventListener("pageshow", event => event.persisted && wake());

  if (new URLSearchParams(location.search).get("q")) byId("sql")?.requestSubmit();
  show("");
  timer = setTimeout(refresh, interval());
})();

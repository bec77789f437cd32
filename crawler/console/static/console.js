// Pages are rendered on the server. This script posts their actions to the API and refreshes them.
"use strict";

const LIVE_MILLISECONDS = 2000;
const PENDING_MILLISECONDS = 500;
const main = document.querySelector("main");
const toast = document.getElementById("toast");
const messages = JSON.parse(document.body.dataset.messages);
let toastTimer;
let latestRefresh;

// Formats the message `name` of the catalog's section `script`.
const formatMessage = (name, values) => messages[name].replace(/\{(\w+)\}/g, (_, key) => values[key]);

function showToast(message, { failed = false, persistent = failed } = {}) {
  clearTimeout(toastTimer);
  toast.textContent = message;
  toast.className = failed ? "failed" : "";
  if (!persistent) toastTimer = setTimeout(() => showToast("", { persistent: true }), 6000);
}

const parse = (html) => new DOMParser().parseFromString(html, "text/html");

async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error(formatMessage("no_answer"));
  });
  if (response.ok) return response;
  if (response.status === 401) throw new Error(formatMessage("new_token"));
  if (response.headers.get("Content-Type") === "application/json") throw new Error((await response.json()).detail);
  const cause = parse(await response.text()).querySelector(".empty strong");
  throw new Error(cause?.textContent ?? formatMessage("http_status", { status: response.status }));
}

// Changes only what differs, so that focus, selection, scrolling and half-typed text stay.
function morph(old, updated) {
  if (old.isEqualNode(updated)) return;
  if (old.nodeName !== updated.nodeName || old.nodeType !== Node.ELEMENT_NODE) return old.replaceWith(updated);
  // A button that has the focus must not turn into another row's.
  if (old.dataset.about !== updated.dataset.about) return old.replaceWith(updated);
  for (const name of old.getAttributeNames()) if (!updated.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of updated.attributes) old.setAttribute(name, value);
  const [oldChildren, newChildren] = [[...old.childNodes], [...updated.childNodes]];
  newChildren.forEach((child, index) => (oldChildren[index] ? morph(oldChildren[index], child) : old.append(child)));
  oldChildren.slice(newChildren.length).forEach((child) => child.remove());
}

async function refresh() {
  const currentRefresh = (latestRefresh = request(location.href).then((response) => response.text()));
  const page = parse(await currentRefresh);
  if (currentRefresh !== latestRefresh) return;
  const focused = document.activeElement;
  const row = focused.closest("li, tr");
  morph(main, page.querySelector("main"));
  if (!focused.isConnected) (row?.isConnected ? Object.assign(row, { tabIndex: -1 }) : main).focus({ preventScroll: true });
}

async function pollForUpdates() {
  for (let outage = false; ; ) {
    const pause = "pending" in main.dataset && !outage ? PENDING_MILLISECONDS : LIVE_MILLISECONDS;
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (document.hidden || !("live" in main.dataset || "pending" in main.dataset)) continue;
    try {
      await refresh();
      if (outage) showToast(formatMessage("connected"));
      outage = false;
    } catch (error) {
      showToast(error.message, { failed: true });
      outage = true;
    }
  }
}

async function post(control, body) {
  if (control.ariaBusy) return;
  const { post: url, done } = control.dataset;
  control.ariaBusy = "true";
  showToast(formatMessage("working"), { persistent: true });
  try {
    const response = await request(url, { method: "POST", headers: { "Content-Type": "application/json" }, body });
    const outcome = response.headers.get("X-Outcome");
    const message = outcome ? decodeURIComponent(outcome) : done;
    control.reset?.();
    await refresh();
    showToast(message);
  } catch (error) {
    showToast(error.message, { failed: true });
  }
  control.ariaBusy = null;
}

function getFieldValue(field) {
  if (field.type === "textarea") return field.value.split("\n").filter((line) => line.trim());
  return field.type === "checkbox" ? field.checked : field.value;
}

async function showGraph(frame) {
  try {
    const data = await (await request(frame.dataset.picture)).json();
    drawGraph(frame, data, { pageLink: (name) => frame.dataset.nodeLink + encodeURIComponent(name) });
  } catch (error) {
    frame.querySelector("strong").textContent = formatMessage("graph_failed");
    frame.querySelector("p").textContent = error.message;
  }
}

// The session's cookie is scoped to a base path. Only this origin can read that path, to redirect a typed URL to it.
const { base } = document.body.dataset;
if ("signIn" in main.dataset) {
  if (base === localStorage.base) localStorage.removeItem("base");
  else if (localStorage.base) {
    location.replace(localStorage.base + location.pathname.slice(base.length) + location.search + location.hash);
  }
} else {
  if (base) localStorage.base = base;
  document.addEventListener("click", ({ target, detail: clicks }) => {
    // The second click of a double click could meet the next row's button.
    if (target.matches("button[data-post]") && clicks < 2) post(target, target.dataset.body);
    if (target === toast) showToast("");
  });
  document.addEventListener("submit", (event) => {
    if (!event.target.dataset.post) return;
    event.preventDefault();
    const fields = [...event.target.elements].filter((field) => field.name);
    const values = Object.fromEntries(fields.map((field) => [field.name, getFieldValue(field)]));
    post(event.target, JSON.stringify({ ...JSON.parse(event.target.dataset.body ?? "{}"), ...values }));
  });
  document.getElementById("language").addEventListener("change", ({ target }) => {
    document.cookie = `campus-language=${target.value}; path=${base}/; max-age=31536000; samesite=lax`;
    location.reload();
  });
  for (const menu of document.querySelectorAll(".side nav, .tabs")) {
    menu.scrollLeft = (menu.querySelector("[aria-current]")?.offsetLeft ?? 0) - menu.clientWidth / 3;
  }
  document.querySelectorAll("[data-picture]").forEach(showGraph);
  pollForUpdates();
}

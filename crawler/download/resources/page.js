// Runs before a page's own scripts. It replaces the page's timers, and records navigations instead of making them.
(({ timerBudget, quietInterval, maxHandlers, actionSource, commandSource }) => {
  const actionPattern = new RegExp(actionSource, "i");
  const commandPattern = new RegExp(commandSource, "i");
  const pagerPattern = /^\W*(\d+|next|more|load more|show more|다음|더\s?보기|下一?页|下一?頁|(加载|查看)?更多|[>»›]+)\W*$/i;
  const setRealTimeout = setTimeout.bind(window);
  const evaluate = eval;
  const sleep = (delay) => new Promise((resolve) => setRealTimeout(resolve, delay));
  const yieldTask = () => scheduler.postTask(() => {}, { priority: "background" });
  const targets = [];
  let pendingCount = 0;
  /** The handler that is running, from the moment at which the network is blocked. */
  let probe = null;

  // Timers use a virtual clock, which stands still while a request waits for its host's rate limit.
  const timers = new Map();
  let clock = 0;
  let lastTimerId = 0;
  const runTimer = (id) => {
    const timer = timers.get(id);
    if (!timer) return;
    if (timer.interval) timer.due = clock + timer.interval;
    else timers.delete(id);
    try {
      typeof timer.callback === "function" ? timer.callback(...timer.args) : evaluate(timer.callback);
    } catch {}
  };
  const addTimer = (callback, delay, args, interval) => {
    const id = ++lastTimerId;
    delay = Number(delay) || 0;
    timers.set(id, { callback, args, interval, due: clock + Math.max(delay, 4) });
    if (delay < 4 && !interval && !probe) setRealTimeout(() => runTimer(id));
    return id;
  };
  const runNextTimer = (deadline) => {
    let nextId = 0;
    for (const [id, { due }] of timers) {
      if (due <= deadline && !(nextId && timers.get(nextId).due <= due)) nextId = id;
    }
    if (nextId) clock = timers.get(nextId).due;
    runTimer(nextId);
    return nextId;
  };
  window.setTimeout = (callback, delay, ...args) => addTimer(callback, delay, args, 0);
  window.setInterval = (callback, delay, ...args) => addTimer(callback, delay, args, Math.max(delay || 0, 100));
  window.requestAnimationFrame = (callback) => addTimer(() => callback(performance.now()), 50, [], 0);
  window.clearTimeout = window.clearInterval = window.cancelAnimationFrame = (id) => void timers.delete(id);
  AbortSignal.timeout = () => new AbortController().signal;
  Object.defineProperty(XMLHttpRequest.prototype, "timeout", { get: () => 0, set() {} });

  const addTarget = (href) => void (probe ? probe.hrefs : targets).push(probe ? String(href) : [String(href), ""]);
  const blockRequest = (method, href) => {
    if (method.toUpperCase() === "GET" && pagerPattern.test(probe.text)) addTarget(href);
  };
  const trackPromise = (promise) => (pendingCount++, promise.finally(() => pendingCount--));
  const wrapMethod = (owner, name, wrapper) => {
    const original = owner[name];
    owner[name] = function (...args) {
      return wrapper.call(this, () => original.apply(this ?? window, args), ...args);
    };
  };
  wrapMethod(window, "fetch", (call, resource, options) => {
    if (!probe) return trackPromise(call());
    blockRequest(options?.method ?? resource.method ?? "GET", resource.url ?? resource);
    return new Promise(() => {});
  });
  for (const name of ["json", "text"]) wrapMethod(Response.prototype, name, (call) => trackPromise(call()));
  wrapMethod(XMLHttpRequest.prototype, "open", (call, method, href) => (probe && blockRequest(method, href), call()));
  wrapMethod(XMLHttpRequest.prototype, "send", function (call) {
    if (probe) return;
    trackPromise(new Promise((resolve) => this.addEventListener("loadend", resolve)));
    call();
  });
  for (const name of ["pushState", "replaceState"]) {
    wrapMethod(History.prototype, name, (call, _state, _title, href) => {
      if (!probe) return call();
      if (!href) return;
      addTarget(href);
      // Routers pass this error on, and keep the current view.
      throw new DOMException("Navigation is blocked.", "DataCloneError");
    });
  }
  const listenerElements = new WeakSet();
  wrapMethod(EventTarget.prototype, "addEventListener", function (call, type) {
    if (type === "click" && this instanceof Element) listenerElements.add(this);
    return call();
  });
  navigation.addEventListener("navigate", (event) => {
    if (event.destination.sameDocument && !probe) return;
    event.preventDefault();
    if (!event.formData) addTarget(event.destination.url);
  });

  const addFormTarget = (form) => {
    if (form.querySelector("textarea, [type=password], [type=file], [name=_method]")) return;
    // Python encodes the other characters, in the page's encoding.
    const escapeText = (text) => text.replace(/[\0-\x7f]+/g, encodeURIComponent);
    const pairs = [...new FormData(form)].filter(([name]) => !/csrf|xsrf|token|nonce|^__/i.test(name));
    const url = new URL(form.getAttribute("action") ?? "", document.baseURI);
    const isPost = form.getAttribute("method")?.toLowerCase() === "post";
    const kept = url.search.slice(1).split("&").filter((pair) => !pairs.some(([name]) => pair.startsWith(`${name}=`)));
    const query = [...(isPost ? kept : []), ...pairs.map((pair) => pair.map(escapeText).join("="))];
    addTarget(`${url.origin}${url.pathname}?${query.filter(Boolean).join("&")}`);
  };
  HTMLFormElement.prototype.submit = HTMLFormElement.prototype.requestSubmit = function () {
    addFormTarget(this);
  };
  addEventListener("submit", (event) => event.preventDefault(), true);
  window.open = (href) => (href && addTarget(href), { focus() {}, close() {}, location: {} });
  window.alert = window.print = window.close = () => {};
  window.confirm = window.prompt = () => void (probe && (probe.isAction = true));
  navigator.sendBeacon = () => true;
  window.WebSocket = window.EventSource = class extends EventTarget {
    send() {}
    close() {}
  };
  for (const name of ["SharedWorker", "RTCPeerConnection", "webkitRTCPeerConnection", "WebTransport"]) delete window[name];

  const getScriptHref = (element) => /^\s*javascript:(.*)/is.exec(element.getAttribute("href") ?? "")?.[1] ?? "";
  const getCode = (element) => `${element.getAttribute("onclick") ?? ""} ${getScriptHref(element)}`.trim();
  const splitWords = (text) => text.replace(/([a-z])([A-Z])/g, "$1 $2").replace(/[_\d]/g, " ");
  const hasHandler = (element) => {
    if (element.matches("html, body, form, select, textarea, label, input:not([type=button])")) return false;
    if (element.form && element.type !== "button") return false;
    if (element.matches("a[href]")) {
      return Boolean(getCode(element)) || /^(#[!\w]*)?$/.test(element.getAttribute("href"));
    }
    return element.onclick || listenerElements.has(element) || element.matches("a, button, [role=link], [data-href], [data-url], [data-id]");
  };
  /** Return the text of `element` without that of its nested controls. */
  const getOwnText = (element) => {
    const copy = element.cloneNode(true);
    copy.querySelectorAll("button, [onclick], a").forEach((control) => control.remove());
    return (copy.textContent.trim() || element.textContent || element.value || "").trim().replace(/\s+/g, " ");
  };
  const isAction = (element, text) => {
    const nodes = [element, ...element.querySelectorAll(":scope > :is(img, i, span, svg)")];
    const getValues = (...names) => nodes.flatMap((node) => names.map((name) => node.getAttribute(name) ?? ""));
    const labels = [text, ...getValues("title", "alt", "aria-label")];
    const names = splitWords([getCode(element), ...getValues("id", "class", "src", "data-action")].join(" "));
    const functionNames = splitWords(getCode(element).match(/[\w$]+(?=\s*\()/g)?.join(" ") ?? "");
    return (
      actionPattern.test([names, ...labels].join(" ")) ||
      commandPattern.test(functionNames) ||
      labels.some((label) => label.length <= (/^[ -~]*$/.test(label) ? 16 : 6) && commandPattern.test(label))
    );
  };
  const runHandler = async (element, text) => {
    const values = [...document.querySelectorAll("input")].map((input) => [input, input.value]);
    const actions = [...document.forms].map((form) => [form, form.getAttribute("action") ?? ""]);
    probe = { text, hrefs: [], isAction: false };
    timers.clear();
    let isCancelled = false;
    const cancelDefault = (event) => ((isCancelled = event.defaultPrevented), event.preventDefault());
    const code = getScriptHref(element);
    addEventListener("click", cancelDefault);
    element.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true }));
    removeEventListener("click", cancelDefault);
    try {
      if (code && !isCancelled) evaluate(code.replace(/(%[\da-f]{2})+/gi, decodeURIComponent));
    } catch {}
    const deadline = clock + 500;
    do await yieldTask();
    while (!probe.hrefs.length && runNextTimer(deadline));
    if (!probe.isAction) targets.push(...probe.hrefs.map((href) => [href, text]));
    for (const [input, value] of values) if (input.value !== value) input.value = value;
    for (const [form, action] of actions) form.setAttribute("action", action);
  };
  /** Return the href of `anchor` without a query that only scrolls to an element of the page. */
  const getRoute = (anchor) =>
    anchor.href.replace(/(#.*)\?\w+=([^&]*)$/, (whole, route, id) =>
      /\D/.test(id) && (document.getElementById(id) || document.getElementById(decodeURIComponent(id))) ? route : whole,
    );

  window.campuscrawl = {
    /** Run timers until the page has neither a pending request nor a timer within `timerBudget`. */
    async waitUntilIdle() {
      do {
        do await (pendingCount ? sleep(10) : yieldTask());
        while (pendingCount || runNextTimer(timerBudget));
        await sleep(quietInterval);
      } while (pendingCount || runNextTimer(timerBudget));
    },
    /** Return the DOM and the targets of routes and handlers. The page is unusable afterwards. */
    async extractPage(runsHandlers) {
      probe = { text: "", hrefs: [] };
      const result = { html: document.documentElement.outerHTML, url: location.href };
      for (const anchor of document.querySelectorAll("a[href*='#/'], a[href*='#!']")) {
        try {
          targets.push([getRoute(anchor), anchor.textContent]);
        } catch {}
      }
      const elements = runsHandlers ? [...document.querySelectorAll("*")].filter(hasHandler) : [];
      const handlers = elements.map((element) => [element, getOwnText(element)]).filter((each) => !isAction(...each));
      for (const handler of handlers.slice(0, maxHandlers)) await runHandler(...handler);
      timers.clear();
      document.documentElement.remove();
      localStorage.clear();
      sessionStorage.clear();
      return { ...result, targets, isComplete: handlers.length <= maxHandlers };
    },
  };
})

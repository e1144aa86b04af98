// Puts placements on a shop's page, and reports what was viewed, shown and clicked.
//
//   <script async src="https://recs.example.com/nextpick.js" data-key="PUBLIC KEY"></script>
//   <nextpick-list placement="product" item="sku-1"></nextpick-list>
//
// The page talks to it through the script tag's data-consent, data-token and data-item, which it
// may set at any time. So it never has to wait for the script, or to know that it has loaded.
(() => {
  /** @typedef {{item: string, title?: string, price?: number, image?: string, link?: string}} Card */
  /** @typedef {{type: string, item: string, list_id?: string}} Action */

  const script = /** @type {HTMLScriptElement} */ (document.currentScript);
  if (customElements.get("nextpick-list")) return;

  const COOKIE = "nextpick_visitor";
  const YEAR = 365 * 24 * 3600;
  const PATIENCE = 4000;
  const STYLE = `
    :where(nextpick-list:has(> .nextpick-card)) {
      display: grid; gap: 1em; grid-template-columns: repeat(auto-fill, minmax(9em, 1fr));
    }
    :where(.nextpick-card > :not([hidden])) { display: block; overflow-wrap: anywhere }
    :where(.nextpick-card > img) { width: 100%; aspect-ratio: 1; object-fit: contain }`;

  // Who is here

  const newId = () =>
    "xxxxxxxx-xxxx-4xxx-axxx-xxxxxxxxxxxx".replace(/x/g, () =>
      (crypto.getRandomValues(new Uint8Array(1))[0] % 16).toString(16),
    ); // crypto.randomUUID is missing on pages without HTTPS.
  const kept = () => document.cookie.match(`(?:^|; )${COOKIE}=([0-9a-f-]{36})`)?.[1];

  let visitor = newId();
  let hasPast = false;
  /** @type {{user: string, token?: string}} */
  let who = { user: visitor };
  /** @type {Promise<unknown>} */
  let merging = Promise.resolve();

  /** The customer whom the shop's token names, unless it has expired. */
  function customer() {
    const token = script.dataset.token ?? "";
    try {
      const bytes = atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
      const text = new TextDecoder().decode(Uint8Array.from(bytes, (c) => c.charCodeAt(0)));
      const { sub, exp } = JSON.parse(text);
      return exp * 1000 > Date.now() ? { user: String(sub), token } : undefined;
    } catch {
      return undefined;
    }
  }

  /** @param {string} id An empty one deletes the cookie. */
  function keep(id) {
    const secure = location.protocol === "https:" ? "; secure" : "";
    document.cookie = `${COOKIE}=${id}; max-age=${id ? YEAR : 0}; path=/; samesite=lax${secure}`;
  }

  /** Follow the script tag's attributes. */
  function identify() {
    flush();
    const before = who.user;
    const { consent, item } = script.dataset;
    const allowed = consent === "" || consent === "true";
    const signedIn = customer();
    if (consent === "false") keep("");
    if (allowed && kept()) [visitor, hasPast] = [kept() ?? visitor, true];
    who = signedIn ?? { user: visitor };
    if (signedIn && hasPast) {
      const path = `users/${encodeURIComponent(who.user)}/merge`;
      const past = { visitor };
      [visitor, hasPast] = [newId(), false];
      merging = sending.then(() => post(path, past)).then((merged) => merged && keep(""));
    } else if (allowed && !signedIn) keep(visitor);
    if (item) view(item);
    if (who.user !== before) {
      for (const list of document.querySelectorAll("nextpick-list")) {
        if (list instanceof List) list.refresh();
      }
    }
  }

  // The service

  /** The answer to a request, or undefined if there is none. @type {(path: string, body: unknown) => Promise<any>} */
  async function post(path, body) {
    try {
      const response = await fetch(new URL(path, script.src), {
        method: "POST",
        headers: {
          authorization: `Bearer ${script.dataset.key}`,
          ...(who.token && { "x-user-token": who.token }),
        },
        body: JSON.stringify(body),
        credentials: "omit",
        keepalive: true,
        signal: AbortSignal.timeout(PATIENCE),
      });
      if (response.ok) return await response.json();
      console.warn("nextpick:", await response.text());
    } catch (error) {
      console.warn("nextpick:", error);
    }
  }

  /** @type {Action[]} */
  const waiting = [];
  /** @type {Promise<unknown>} */
  let sending = Promise.resolve();
  let viewed = "";

  function flush() {
    while (waiting.length) {
      const events = waiting.splice(0, 100).map((action) => ({ ...action, user: who.user }));
      hasPast ||= !who.token;
      sending = post("events", events);
    }
  }

  /** @param {Action} action */
  function report(action) {
    if (who.token && !customer()) identify();
    if (waiting.push(action) === 1) setTimeout(flush, 200);
  }

  /** @param {string} item */
  function view(item) {
    if (item !== viewed) report({ type: "view", item });
    viewed = item;
  }

  // The element

  /** An absolute URL, if it is one of the web. @param {string} [text] */
  function webUrl(text) {
    // An anchor parses it, since the browsers of some shoppers have no URL.parse.
    const url = Object.assign(document.createElement("a"), { href: text });
    return text && /^https?:$/.test(url.protocol) ? url.href : "";
  }

  /** @type {(tag: string, field: string) => HTMLElement} */
  function part(tag, field) {
    const element = document.createElement(tag);
    element.dataset.field = field;
    return element;
  }

  const plainCard = part("a", "link");
  plainCard.className = "nextpick-card";
  plainCard.append(Object.assign(part("img", "image"), { alt: "", loading: "lazy" }));
  plainCard.append(part("span", "title"), part("span", "price"));

  class List extends HTMLElement {
    static observedAttributes = ["placement", "item", "items"];
    #listId = "";
    #turn = 0;
    #watcher = new IntersectionObserver(
      (entries) => {
        for (const { target, isIntersecting } of entries) {
          if (isIntersecting) {
            this.#watcher.unobserve(target);
            this.#report("impression", target);
          }
        }
      },
      { threshold: 0.5 },
    );

    constructor() {
      super();
      for (const name of /** @type {const} */ (["click", "auxclick"])) {
        this.addEventListener(name, (event) => {
          if (event.button > 1 || !(event.target instanceof Element)) return;
          this.#report("click", event.target.closest("[data-item]"));
          flush();
        });
      }
    }

    connectedCallback() {
      this.refresh();
    }

    attributeChangedCallback() {
      this.refresh();
    }

    /** Fetch the list again. What the element holds stays until there is one to show. */
    async refresh() {
      if (who.token && !customer()) identify();
      const turn = ++this.#turn;
      await merging;
      if (turn !== this.#turn || !this.isConnected) return;
      const placement = encodeURIComponent(this.getAttribute("placement") ?? "");
      const item = this.getAttribute("item") || undefined;
      const items = JSON.parse(this.getAttribute("items") || "[]");
      if (item) view(item);
      hasPast ||= !who.token;
      const body = { user: who.user, item, items };
      const list = await post(`placements/${placement}/items`, body);
      await parsed;
      if (list && turn === this.#turn) this.#show(list);
    }

    /** @param {{items: Card[], list_id: string, source: string, arm?: string}} list */
    #show(list) {
      const template = this.querySelector("template");
      const model = template?.content.firstElementChild ?? plainCard;
      if (list.items.length || this.#isFilled) {
        const cards = list.items.map((card) => this.#filled(model, card));
        this.replaceChildren(...(template ? [template] : []), ...cards);
        this.#isFilled = true;
      }
      this.#listId = list.list_id;
      this.#watcher.disconnect();
      for (const card of this.querySelectorAll("[data-item]")) this.#watcher.observe(card);
      this.dispatchEvent(new CustomEvent("nextpick", { detail: list, bubbles: true }));
    }

    #isFilled = false;

    /** @type {(model: Element, card: Card) => Element} */
    #filled(model, card) {
      const currency = this.getAttribute("currency") ?? undefined;
      const link = this.getAttribute("link")?.replace("{item}", encodeURIComponent(card.item));
      /** @type {Record<string, string | undefined>} */
      const values = {
        item: card.item,
        title: card.title ?? card.item,
        price: card.price?.toLocaleString(document.documentElement.lang || undefined, {
          ...(currency ? { style: "currency", currency } : { minimumFractionDigits: 2 }),
        }),
        image: webUrl(card.image),
        link: webUrl(link ?? card.link),
      };
      const root = document.importNode(model, true);
      root.setAttribute("data-item", card.item);
      for (const element of [root, ...root.querySelectorAll("[data-field]")]) {
        const field = element.getAttribute("data-field");
        if (!field) continue;
        const value = values[field];
        if (field === "link") value && element.setAttribute("href", value);
        else if (!value) element.setAttribute("hidden", "");
        else if (field === "image") element.setAttribute("src", value);
        else element.textContent = value;
      }
      return root;
    }

    /** @type {(type: string, card: Element | null) => void} */
    #report(type, card) {
      const item = card && this.contains(card) && card.getAttribute("data-item");
      if (item && this.#listId) report({ type, item, list_id: this.#listId });
    }
  }

  /** An element's template may still be on its way while the page is loading. */
  const parsed = new Promise((resolve) => {
    if (document.readyState !== "loading") resolve(null);
    document.addEventListener("readystatechange", resolve);
  });

  const sheet = new CSSStyleSheet();
  sheet.replaceSync(STYLE);
  document.adoptedStyleSheets.push(sheet);
  document.addEventListener("visibilitychange", flush);
  new MutationObserver(identify).observe(script, { attributes: true });
  identify();
  customElements.define("nextpick-list", List);
})();

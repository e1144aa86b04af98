// What a shop's own server and consent banner would do: choose the page, and ask about cookies.

/** @type {(selector: string) => any} */
const find = (selector) => document.querySelector(selector);

const consent = find("#consent");
consent.checked = localStorage.getItem("consent") === "true";
find("#nextpick").dataset.consent = consent.checked;
consent.addEventListener("change", () => {
  localStorage.setItem("consent", (find("#nextpick").dataset.consent = consent.checked));
});

const item = new URLSearchParams(location.search).get("item");
const page = find(item ? "#product" : "#home").content.cloneNode(true);
if (item) {
  page.querySelector("h1").textContent = sessionStorage.getItem(`title ${item}`) ?? item;
  for (const list of page.querySelectorAll("nextpick-list")) list.setAttribute("item", item);
}
find("main").append(page);

document.addEventListener("nextpick", (/** @type {any} */ event) => {
  for (const card of event.detail.items) sessionStorage.setItem(`title ${card.item}`, card.title ?? card.item);
});

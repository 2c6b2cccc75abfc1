"use strict";
const root = document.documentElement;
const servedAt = document.body.dataset.servedAt;
const byId = (id) => document.getElementById(id);
const cases = [...document.querySelectorAll(".case")];

// What should outlast a reload is kept in the history entry, which a file: page has too.
const remember = (more) => history.replaceState({ ...history.state, ...more }, "");
const remembered = history.state ?? {};

function setUpTheme() {
  const button = byId("theme");
  if (!button) return;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const other = () => (root.dataset.theme ? root.dataset.theme === "dark" : system.matches) ? "light" : "dark";
  const name = () => (button.textContent = other() === "dark" ? "Dark theme" : "Light theme");
  if (remembered.theme) root.dataset.theme = remembered.theme;
  button.onclick = () => {
    remember({ theme: (root.dataset.theme = other()) });
    name();
  };
  system.onchange = name;
  name();
  button.hidden = false;
}

function applyFilter() {
  const filter = Object.fromEntries(new FormData(byId("filter")));
  const words = filter.words.toLowerCase().split(/\s+/);
  for (const each of cases) {
    const { tags, unsure, doubt } = each.dataset;
    const text = `${each.querySelector(".name").textContent} ${each.dataset.words}`.toLowerCase();
    each.hidden = !(
      (!filter.tag || tags.split(" ").includes(filter.tag)) &&
      (!filter.unsure || unsure !== undefined) &&
      (!filter.doubt || doubt !== undefined) &&
      words.every((word) => text.includes(word))
    );
  }
  byId("shown").value = `${cases.filter((each) => !each.hidden).length} of ${cases.length} shown`;
  return filter;
}

function setUpFilter() {
  const form = byId("filter");
  if (!form) return;
  for (const [name, value] of Object.entries(remembered.filter ?? {})) {
    const field = form.elements[name];
    field[field.type === "checkbox" ? "checked" : "value"] = value;
  }
  form.oninput = () => remember({ filter: applyFilter() });
  form.onsubmit = () => false;
  form.hidden = false;
  applyFilter();
}

async function ask(address, body) {
  const headers = { "Content-Type": "application/json" };
  const options = body && { method: "POST", headers, body: JSON.stringify(body) };
  const answer = await fetch(address, options).catch(() => {
    throw new Error("The server does not answer. Is `backtest serve` still running?");
  });
  if (answer.ok) return answer.text();
  const isJson = answer.headers.get("Content-Type") === "application/json";
  throw new Error(isJson ? (await answer.json()).error : answer.statusText);
}

function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

// On a long page, a case's HTML comes into the document only now. It was escaped when it was written.
async function fill(each) {
  const evidence = each.querySelector(".evidence");
  const { packed, address } = evidence.dataset;
  try {
    if (packed || address) evidence.innerHTML = await (packed ? unpack(packed) : ask(address));
  } catch (error) {
    evidence.textContent = error.message;
    each.filled = null;
    return;
  }
  const pin = each.querySelector(".pin.decides") ?? each.querySelector(".pin");
  const diff = pin?.closest(".diff");
  if (diff) diff.scrollTop = pin.offsetTop - diff.clientHeight / 2;
}

const filled = (each) => (each.filled ??= fill(each));

async function reveal(id) {
  const each = byId(id.split("-", 2).join("-"));
  if (!cases.includes(each)) return;
  each.hidden = false;
  each.open = true;
  await filled(each);
  const target = byId(id) ?? each;
  target.scrollIntoView({ block: target === each ? "start" : "center" });
  (target === each ? each.querySelector("summary") : target).focus({ preventScroll: true });
  return target;
}

// Every figure can depend on a label, so the page is drawn anew and comes back to the same place.
async function save(button, address, body) {
  const output = button.closest("p").querySelector("output");
  output.value = "Working…";
  try {
    await ask(address, body);
  } catch (error) {
    output.value = `Not saved. ${error.message}`;
    return;
  }
  remember({ saved: { id: button.id, top: button.getBoundingClientRect().top } });
  history.scrollRestoration = "manual";
  location.reload();
}

async function returnTo({ id, top }) {
  remember({ saved: null });
  const button = await reveal(id);
  if (button?.id === id) {
    button.closest("p").querySelector("output").value = "Saved in labels.yaml.";
    scrollBy(0, button.getBoundingClientRect().top - top);
  } else byId(id)?.focus();
  history.scrollRestoration = "auto";
}

document.addEventListener("click", ({ target }) => {
  const link = target.closest('a[href^="#"]');
  if (link && link.hash === location.hash) reveal(link.hash.slice(1));
  if (target.id === "check-drift") save(target, "/api/regression/run", {});
  if (target.matches(".label button")) {
    const place = Object.entries(target.closest(".label").dataset).map(([key, n]) => [key, +n]);
    save(target, `/api${servedAt}/labels`, { ...Object.fromEntries(place), [target.name]: target.value });
  }
});
for (const each of cases) each.ontoggle = () => each.open && filled(each);
onhashchange = () => reveal(location.hash.slice(1));

setUpTheme();
setUpFilter();
// After the browser's own jump to the fragment, which would move the focus.
onload = () => (remembered.saved ? returnTo(remembered.saved) : reveal(location.hash.slice(1)));

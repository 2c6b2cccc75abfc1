// Parts of the page are drawn anew after a change, and what the reader is looking at stays put.

const parse = (html) => new DOMParser().parseFromString(html, "text/html");

// The focused element and those around it, or else what is in the middle of the window.
function landmarks() {
  const { top, bottom } = document.activeElement.getBoundingClientRect();
  const isInView = document.activeElement.closest("main") && bottom > 0 && top < innerHeight;
  const middle = document.elementFromPoint(innerWidth / 2, innerHeight / 2);
  const found = [];
  for (let each = isInView ? document.activeElement : middle; each; each = each.parentElement) {
    if (each.id) found.push({ id: each.id, top: each.getBoundingClientRect().top });
  }
  return found;
}

function steadily(change) {
  const marks = landmarks();
  const hadFocus = document.activeElement;
  change();
  const mark = marks.find(({ id }) => byId(id)?.checkVisibility());
  if (!mark) return;
  scrollBy(0, byId(mark.id).getBoundingClientRect().top - mark.top);
  if (!hadFocus.isConnected) byId(mark.id).focus({ preventScroll: true });
}

// What was open stays open, and each diff stays where it was scrolled to.
function replaceContent(box, fresh) {
  const diffKey = (diff) => `${diff.closest("[id]").id} ${diff.ariaLabel}`;
  const scrolled = new Map(all(".diff", box).map((diff) => [diffKey(diff), diff.scrollTop]));
  const opened = all("details[id][open]", box).map((each) => each.id);
  for (const gap of all("[data-kept]", fresh)) {
    const kept = byId(gap.id);
    kept?.classList.add("outdated");
    if (kept) gap.replaceWith(kept);
  }
  box.replaceChildren(...fresh.childNodes);
  for (const each of opened.map(byId).filter(Boolean)) {
    Object.assign(each, { filled: Promise.resolve(), open: true });
  }
  for (const diff of all(".diff", box)) diff.scrollTop = scrolled.get(diffKey(diff)) ?? 0;
}

// A box from the server, with the boxes that are open inside it.
async function fetchWhole(box) {
  const fresh = parse(await ask(box.dataset.address)).body;
  for (const inner of all("details[open] > [data-address]", box)) {
    const { address } = inner.dataset;
    const twin = all("[data-address]", fresh).find((each) => each.dataset.address === address);
    if (twin) twin.innerHTML = await ask(address);
  }
  return fresh;
}

// Cases on one change share their reviews, and so their labels.
async function redrawCase(number) {
  const change = byId(`case-${number}`)?.dataset.change;
  for (const each of cases.filter((other) => change && other.dataset.change === change)) {
    const box = each.querySelector(".evidence");
    const fresh = await fetchWhole(box);
    steadily(() => replaceContent(box, fresh));
  }
}

// The filter is not applied again, so a case that was just relabelled stays in view.
function redrawRows(fresh) {
  for (const each of cases) {
    const twin = fresh.getElementById(each.id);
    if (!twin) continue;
    each.querySelector(".results").replaceWith(twin.querySelector(".results"));
    Object.assign(each.dataset, { tags: twin.dataset.tags, words: twin.dataset.words });
    for (const flag of ["data-unsure", "data-doubt"]) {
      each.toggleAttribute(flag, twin.hasAttribute(flag));
    }
  }
}

let newestRedraw = 0;
async function redrawFigures(relabelled = "") {
  const turn = ++newestRedraw;
  const address = new URL(location);
  address.searchParams.set("figures", relabelled);
  const fresh = parse(await ask(address));
  steadily(() => {
    redrawRows(fresh);
    if (turn !== newestRedraw) return;
    for (const box of all("[data-live]")) {
      const twin = fresh.getElementById(box.id);
      if (twin) replaceContent(box, twin);
    }
    if (filterForm) recountFilter(fresh.getElementById("filter"));
  });
}

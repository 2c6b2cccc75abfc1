// Saving a label, and taking it back.

// Those that this page has saved, oldest first.
const given = [];
const isSameFinding = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const lastOn = (place) => given.findLast((each) => isSameFinding(each.place, place));

function placeOf(element) {
  const { dataset } = element.closest("[data-finding]");
  const { run = servedAt, case: number, trial, finding } = dataset;
  return { run, finding: { case: +number, trial: +trial, finding: +finding } };
}

async function showChange(place, message) {
  // A team's own frame or list of cases may not mark the parts to redraw.
  if (!byId("overview") || cases.some((each) => !each.dataset.change)) return location.reload();
  tell(message);
  if (byId("undo")) byId("undo").hidden = !given.length;
  const failed = (error) => tell(`${message} Reload the page to see it. ${error.message}`);
  await redrawCase(place.finding.case).catch(failed);
  redrawFigures(place.finding.case).catch(failed);
}

async function saveLabel(button) {
  if (button.ariaPressed === "true") return;
  const place = placeOf(button);
  const answer = { [button.name]: button.value, commit: button.dataset.commit };
  const audit = "audit" in button.closest(".label").dataset;
  const saved = await ask(`/api${place.run}/labels`, "POST", { ...place.finding, ...answer, audit });
  // A repeat is kept once, and has no id. If this page gave the first, it is undone only once.
  const { id } = JSON.parse(saved);
  const isOwnRepeat = !id && JSON.stringify(lastOn(place)?.answer) === JSON.stringify(answer);
  if (!isOwnRepeat) given.push({ place, answer, id: id ?? "" });
  await showChange(place, "Saved in labels.yaml.");
}

// By its id where this page gave it, since another tab may have labelled the finding since.
async function undoLabel(place) {
  const own = lastOn(place);
  const said = await ask(`/api${place.run}/labels`, "DELETE", { ...place.finding, id: own?.id });
  if (own) given.splice(given.indexOf(own), 1);
  const nothing = "Nothing was removed: that label was given or taken back elsewhere.";
  await showChange(place, JSON.parse(said).removed ? "The label was taken back." : nothing);
  if (own) document.dispatchEvent(new CustomEvent("undone", { detail: own }));
}

onClick(":is(.case, .defect) .label [name]", (button) => inTurn(() => saveLabel(button)));
onClick(".label .undo", (button) => inTurn(() => undoLabel(placeOf(button))));
onClick("#undo", () => inTurn(() => given.length && undoLabel(given.at(-1).place)));

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input[type=search], select");
  if (isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const isPressed = (button) => button.ariaKeyShortcuts.toLowerCase() === event.key.toLowerCase();
  all("[aria-keyshortcuts]").find((each) => isPressed(each) && each.checkVisibility())?.click();
});

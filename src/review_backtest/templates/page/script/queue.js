// The queue shows one question at a time, and after the last one how the run now stands.

function setUpQueue(questions) {
  let current = 0;
  const earlier = +byId("queue").dataset.earlier || 0; // answered before this page was loaded

  const isAbout = (question, { place, answer }) =>
    isSameFinding(placeOf(question), place) && question.dataset.about in answer;
  const isAnswered = (question) => given.some((label) => isAbout(question, label));

  // A finding that was just called the known bug has no forward verdict any more.
  function isMoot(question) {
    const own = given.filter(({ place }) => isSameFinding(placeOf(question), place));
    const match = own.findLast(({ answer }) => answer.match)?.answer.match;
    return question.dataset.about === "forward" && match === "same";
  }

  async function show(at) {
    const screens = [...questions, byId("finished")];
    if (!questions[at]) await redrawFigures().catch(() => {});
    // Its buttons go at once, so that a key cannot answer a question that has been left.
    for (const each of questions) each.firstElementChild.replaceChildren();
    current = at;
    for (const each of screens) each.hidden = each !== screens[at];
    const position = `Question ${earlier + at + 1} of ${earlier + questions.length}. `;
    const answered = `${earlier + questions.filter(isAnswered).length} answered.`;
    byId("progress").value = questions[at] ? position + answered : answered;
    if (questions[at]) await load(questions[at].firstElementChild);
    aimDiffs(screens[at], [".pin", ...WORTH_SEEING]);
    screens[at].focus({ preventScroll: true });
    scrollTo(0, 0);
  }

  function step(by) {
    let at = current + by;
    while (questions[at] && isMoot(questions[at])) at += by;
    return at >= 0 && at <= questions.length && show(at);
  }

  onClick(".question button[name]", (button) =>
    inTurn(async () => {
      if (!button.isConnected) return;
      await saveLabel(button);
      await step(1);
    }),
  );
  onClick("#skip", () => inTurn(() => step(1)));
  onClick("#back", () => inTurn(() => step(-1)));
  document.addEventListener("undone", ({ detail: label }) =>
    inTurn(() => show(questions.findIndex((question) => isAbout(question, label)))),
  );
  inTurn(() => show(0));
}

if (document.querySelector(".question")) setUpQueue(all(".question"));

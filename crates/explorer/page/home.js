// The list of all that can be explored.
"use strict";
/* global el, LONGEST_TEXT, startOf, addressOf, IS_SERVED, predictionOf */
/* exported homePage */

function homePage() {
  const lessons = CATALOG.lessons.map((lesson, nth) =>
    el(
      "li",
      {},
      el("a", { href: addressOf(startOf("lesson", lesson.name)) }, `${nth + 1}. ${lesson.title}`),
      el("p", {}, lesson.summary),
      el("p", { class: "quiet" }, `About ${lesson.minutes} minutes${predictionOf(lesson) === null ? "" : " · begun"}`),
    ),
  );
  const report = el("a", { href: "report/index.html" }, "The report");
  const page = el(
    "article",
    {},
    el("h1", { tabindex: "-1" }, "Change a setting, and see why"),
    el("p", {}, "flushlab runs storage code like PostgreSQL's on simulated machines. ", report, " holds it to published results."),
    CATALOG.files.length > 0 && el("section", {}, el("h2", {}, "Your files"), experimentList("file", CATALOG.files)),
    el("h2", {}, "Lessons"),
    el("ul", { class: "cards", id: "lessons" }, ...lessons),
  );
  if (IS_SERVED) {
    page.append(el("h2", {}, "An experiment of your own"), fileOpener());
    page.append(el("h2", {}, "Bundled experiments"), experimentList("experiment", CATALOG.experiments));
  }
  page.append(el("p", { class: "quiet" }, `flushlab ${CATALOG.version}`));
  return page;
}

/** @param {Kind} kind @param {Listed[]} experiments */
function experimentList(kind, experiments) {
  const items = experiments.map(({ name, title, quick }) =>
    el("li", {}, el("a", { href: addressOf({ ...startOf(kind, name), quick }) }, title), " ", el("code", { class: "quiet" }, name)),
  );
  return el("ul", { class: "experiments" }, ...items);
}

function fileOpener() {
  const input = el("input", { type: "file", id: "open", accept: ".toml" });
  const error = el("p", { class: "error", role: "alert" });
  input.addEventListener("change", () => {
    const file = input.files?.[0];
    if (!file) return;
    if (file.size > LONGEST_TEXT) {
      error.textContent = `${file.name} is larger than ${LONGEST_TEXT >> 10} KiB. Name it on the command line instead.`;
      return;
    }
    // Unlike `file.text()`, this heeds a byte order mark.
    const reader = new FileReader();
    reader.onload = () => {
      const name = file.name.replace(/\.toml$/i, "");
      location.hash = addressOf({ ...startOf("opened", name), text: String(reader.result) });
    };
    reader.onerror = () => (error.textContent = `${file.name} could not be read.`);
    reader.readAsText(file);
  });
  const advice = ["If it needs machine files or scripts of its own, start with ", el("code", {}, "flushlab serve FILE"), " instead."];
  return el("div", {}, el("p", { class: "row" }, el("label", { for: "open" }, "Open a file"), input), error, el("p", { class: "quiet" }, ...advice));
}

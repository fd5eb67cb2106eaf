// Shows what the address names, whenever that changes.
"use strict";
/* global el, currentState, IS_SERVED, watchTooltips, hideTooltip, Workbench, lessonPage, homePage */

/** @type {{ id: string, subject: Subject } | null} */
let shown = null;

function followAddress() {
  const state = currentState();
  const id = state ? `${state.kind} ${state.name}` : "";
  if (shown?.id !== id) {
    const isFirst = shown === null;
    shown?.subject.close();
    hideTooltip();
    shown = { id, subject: subjectOf(state) };
    document.getElementById("main")?.replaceChildren(shown.subject.element);
    const heading = shown.subject.element.querySelector("h1");
    document.title = state ? `${heading?.textContent} · flushlab` : "flushlab";
    if (!isFirst) {
      scrollTo(0, 0);
      heading?.focus({ preventScroll: true });
    }
  }
  if (state) shown.subject.show(state);
}

/**
 * @param {State | null} state
 * @returns {Subject}
 */
function subjectOf(state) {
  /** @param {HTMLElement} element */
  const still = (element) => ({ element, show() {}, close() {} });
  if (!state) return still(homePage());
  const lesson = CATALOG.lessons.find(({ name }) => state.kind === "lesson" && name === state.name);
  if (lesson) return lessonPage(lesson);
  if (IS_SERVED && state.kind !== "lesson") return experimentPage(state);
  const cause = state.kind === "lesson" ? `There is no lesson called ${state.name}.` : "This site has only the lessons. Experiments need `flushlab serve`.";
  return still(el("article", {}, el("h1", { tabindex: "-1" }, "Not here"), el("p", {}, cause), el("a", { href: "#" }, "See what there is")));
}

/**
 * @param {State} state
 * @returns {Subject}
 */
function experimentPage({ kind, name }) {
  const heading = el("h1", { tabindex: "-1" }, name);
  const question = el("p", { class: "prose" });
  const workbench = new Workbench(undefined, (experiment) => {
    heading.textContent = experiment.title;
    question.textContent = experiment.question;
    document.title = `${experiment.title} · flushlab`;
  });
  const report = el("a", { href: `report/${encodeURIComponent(name)}/index.html` }, "the report of its whole run");
  const origin = el("p", { class: "quiet" }, el("code", {}, name), kind === "experiment" && " · ", kind === "experiment" && report);
  const element = el("article", {}, heading, origin, question, workbench.element);
  return { element, show: (state) => workbench.show(state), close: () => workbench.close() };
}

addEventListener("hashchange", followAddress);
watchTooltips();
followAddress();

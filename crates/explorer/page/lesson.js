// A lesson. Nothing is simulated or shown of the answer until the reader has committed to a prediction.
"use strict";
/* global el, lessonHtml, button, go, startOf, addressOf, currentState, Workbench */
/* exported lessonPage, predictionOf */

/**
 * The reader's choice, counted from 1. It stays out of the address, so a shared one gives nothing away.
 * @param {Lesson} lesson
 */
function predictionOf(lesson) {
  try {
    const choice = Number(localStorage.getItem(`flushlab.prediction.${lesson.name}`));
    return lesson.prediction.choices[choice - 1] === undefined ? null : choice;
  } catch {
    // A browser that refuses storage asks again after a reload.
    return null;
  }
}

/** @param {Lesson} lesson @param {number | null} choice */
function remember(lesson, choice) {
  try {
    localStorage.setItem(`flushlab.prediction.${lesson.name}`, String(choice));
  } catch {
    // See `predictionOf`.
  }
}

/**
 * @param {Lesson} lesson
 * @returns {Subject}
 */
function lessonPage(lesson) {
  /** @type {Workbench | null} */
  let workbench = null;
  const rest = el("div");
  /** @param {number | null} choice */
  const commit = (choice) => {
    workbench?.close();
    workbench = choice === null ? null : new Workbench(lesson);
    /** @param {number | null} choice */
    const choose = (choice) => {
      remember(lesson, choice);
      commit(choice);
      const state = currentState();
      if (state) workbench?.show(state);
      rest.querySelector("h2")?.focus({ preventScroll: true });
      rest.scrollIntoView();
    };
    const revealed = choice !== null && workbench && answer(lesson, choice, workbench, () => choose(null));
    rest.replaceChildren(...(revealed || [question(lesson, choose)]));
  };
  commit(predictionOf(lesson));
  const number = CATALOG.lessons.indexOf(lesson) + 1;
  const terms = lesson.terms.flatMap((term) => [el("dt", {}, term), el("dd", {}, lessonHtml(CATALOG.glossary[term]))]);
  const element = el(
    "article",
    {},
    el("h1", { tabindex: "-1" }, lesson.title),
    el("p", { class: "quiet" }, `Lesson ${number} · about ${lesson.minutes} minutes · every number is simulated`),
    lessonHtml(lesson.introduction),
    el("details", { id: "terms", open: predictionOf(lesson) === null }, el("summary", {}, "Terms"), el("dl", {}, ...terms)),
    rest,
  );
  return { element, show: (state) => workbench?.show(state), close: () => workbench?.close() };
}

/** @param {Lesson} lesson @param {(choice: number) => void} choose */
function question({ prediction }, choose) {
  const choices = prediction.choices.map((text, nth) =>
    el("label", {}, el("input", { type: "radio", name: "choice", value: String(nth + 1), required: true }), text),
  );
  const form = el(
    "form",
    { id: "prediction" },
    el("h2", { tabindex: "-1" }, "Predict"),
    el("fieldset", {}, el("legend", {}, lessonHtml(prediction.question)), ...choices),
    el("button", { class: "primary" }, "Commit, and show the answer"),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    choose(Number(new FormData(form).get("choice")));
  });
  return form;
}

/**
 * @param {Lesson} lesson
 * @param {number} choice
 * @param {Workbench} workbench
 * @param {() => void} forget
 */
function answer(lesson, choice, workbench, forget) {
  const { question, choices, answer } = lesson.prediction;
  const verdict = el(
    "div",
    { id: "verdict", class: choice === answer ? "right" : "wrong" },
    lessonHtml(question),
    choice !== answer && el("p", {}, "You predicted: ", choices[choice - 1]),
    el("p", {}, el("strong", {}, choice === answer ? "You were right: " : "The simulator says: "), choices[answer - 1]),
    button("Predict again", forget, { class: "link" }),
  );
  const commands = lesson.commands.flatMap(({ text, run }) => [lessonHtml(text), el("pre", {}, `flushlab ${run}`)]);
  const saving = el("p", {}, "Download the experiment file under any figure, and save it as ", el("code", {}, "lesson.toml"), ".");
  const next = CATALOG.lessons[CATALOG.lessons.indexOf(lesson) + 1];
  return [
    el("h2", { tabindex: "-1" }, "The answer"),
    verdict,
    workbench.element,
    el("h2", {}, "Why"),
    el("div", { id: "why" }, lessonHtml(lesson.why)),
    el("h2", {}, "Exercises"),
    el("ol", { id: "exercises" }, ...lesson.exercises.map((one) => exercise(one, workbench))),
    ...(commands.length > 0 ? [el("h2", {}, "On the command line"), saving, ...commands] : []),
    next
      ? el("p", { class: "next" }, el("a", { href: addressOf(startOf("lesson", next.name)) }, `Next: ${next.title}`))
      : el("p", { class: "next" }, el("a", { href: "#" }, "Back to the list of lessons")),
  ];
}

/** @param {Lesson["exercises"][number]} exercise @param {Workbench} workbench */
function exercise({ question, set, solution }, workbench) {
  const apply = () => {
    go({ set, text: null, point: null });
    workbench.element.scrollIntoView();
    workbench.element.focus({ preventScroll: true });
  };
  const answer = el("details", {}, el("summary", {}, "Solution"), lessonHtml(solution));
  return el("li", {}, lessonHtml(question), button("Set the controls for me", apply), answer);
}

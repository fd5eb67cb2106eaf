// Where messages come from: the program that serves the page, or the files of an export.
"use strict";
/* global el, sameChanges */
/* exported IS_SERVED, messagesFor, exportedNumber, receiveExported */

const IS_SERVED = CATALOG.grids === null;

/**
 * Throws an error whose message is for the reader, if the messages stop coming.
 * @param {State} state
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Message>}
 */
function messagesFor(state, signal) {
  return IS_SERVED ? servedMessages(state, signal) : exportedMessages(state);
}

/**
 * @param {State} state
 * @param {AbortSignal} signal Aborting closes the connection, which cancels the runs.
 * @returns {AsyncGenerator<Message>}
 */
async function* servedMessages(state, signal) {
  const gone = () => {
    throw new Error("flushlab does not answer. Start `flushlab serve` again on the same port, and try again.");
  };
  /** @param {Variation} variation */
  const setup = ({ set, quick, text }) => ({ kind: state.kind, name: state.name, set, quick, text });
  const { pinned, point, figure } = state;
  const body = JSON.stringify({ setup: setup(state), pinned: pinned && setup(pinned), point, figure });
  const headers = { "Content-Type": "application/json" };
  const response = await fetch("explore", { method: "POST", headers, body, signal }).catch(gone);
  if (!response.ok || !response.body) throw new Error(`flushlab refused the request: ${await response.text()}`);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read().catch(gone);
    if (done) throw new Error("flushlab stopped before it had answered. Its terminal may say why.");
    const lines = (rest + value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) {
      /** @type {Message} */
      const message = JSON.parse(line);
      yield message;
      if (message.type === "end" || message.type === "refusal") return;
    }
  }
}

/**
 * A set-up's place in a lesson's grid, or -1.
 * @param {string} lesson
 * @param {Changes} set
 */
function exportedNumber(lesson, set) {
  return (CATALOG.grids?.[lesson] ?? []).findIndex((other) => sameChanges(set, other));
}

/**
 * @param {State} state
 * @returns {AsyncGenerator<Message>}
 */
async function* exportedMessages(state) {
  const number = state.text === null && !state.quick ? exportedNumber(state.name, state.set) : -1;
  const path = `lessons/${state.name}/${Math.max(number, 0)}`;
  const messages = await loadExported(path);
  if (number < 0) {
    yield* messages.filter((message) => message.type === "experiment");
    const help = "start over, or open this address under `flushlab serve`";
    yield { type: "refusal", message: "this site does not hold that set-up", help, key: null, fault: "changes" };
    return;
  }
  // An export compares only with the lesson's start.
  const isCompared = state.pinned !== null && sameChanges(state.pinned.set, {});
  /** @param {Message} message */
  const isWanted = ({ type }) => isCompared || (type !== "overlay" && type !== "against");
  yield* messages.filter(isWanted);
  for (const results of messages.filter((message) => message.type === "results")) {
    const named = results.points.findIndex(({ id }) => id === state.point);
    yield* (await loadExported(`${path}-${named < 0 ? results.usual_point : named}`)).filter(isWanted);
  }
  yield { type: "end" };
}

/**
 * What the exported scripts have handed over, by their paths.
 * @type {Map<string, string>}
 */
const exported = new Map();

/** @param {string} path @param {string} packed Base 64 of deflated JSON. */
function receiveExported(path, packed) {
  exported.set(path, packed);
}

/**
 * @param {string} path
 * @returns {Promise<Message[]>}
 */
async function loadExported(path) {
  if (!exported.has(path)) {
    const script = el("script", { src: `${path}.js` });
    await new Promise((resolve) => {
      script.onload = script.onerror = resolve;
      document.head.append(script);
    });
    script.remove();
  }
  const packed = exported.get(path);
  if (!packed) throw new Error(`The file ${path}.js could not be loaded. The site's host may be away, or its copy incomplete.`);
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

// The address holds the whole state after its `#`, so reloading, going back and sharing need nothing else.
"use strict";
/* exported LONGEST_TEXT, currentState, startOf, addressOf, go, sameChanges, sameVariation */

/** Of an experiment file in an address, whose length browsers limit. */
const LONGEST_TEXT = 128 << 10;
/** @type {Kind[]} */
const KINDS = ["lesson", "experiment", "file", "opened"];

/** @returns {State | null} Nothing on the home page. */
function currentState() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const kind = KINDS.find((kind) => fields.has(kind));
  if (!kind) return null;
  /** @param {string} prefix @returns {Variation} */
  const variation = (prefix) => ({
    set: Object.fromEntries(
      [...fields]
        .filter(([name]) => name.startsWith(`${prefix}set.`))
        .map(([name, value]) => [name.slice(`${prefix}set.`.length), value]),
    ),
    quick: fields.has(`${prefix}quick`),
    text: fields.get(`${prefix}text`),
  });
  return {
    kind,
    name: fields.get(kind) ?? "",
    ...variation(""),
    point: fields.get("point"),
    figure: fields.get("figure"),
    pinned: fields.has("pinned") ? variation("pinned.") : null,
  };
}

/**
 * @param {Kind} kind
 * @param {string} name
 * @returns {State}
 */
function startOf(kind, name) {
  return { kind, name, set: {}, quick: false, text: null, point: null, figure: null, pinned: null };
}

/** @param {State} state */
function addressOf(state) {
  const fields = new URLSearchParams([[state.kind, state.name]]);
  /** @param {string} prefix @param {Variation} variation */
  const add = (prefix, { set, quick, text }) => {
    for (const key of Object.keys(set).sort()) fields.set(`${prefix}set.${key}`, set[key]);
    if (quick) fields.set(`${prefix}quick`, "1");
    if (text !== null) fields.set(`${prefix}text`, text);
  };
  add("", state);
  if (state.point !== null) fields.set("point", state.point);
  if (state.figure !== null) fields.set("figure", state.figure);
  if (state.pinned) {
    fields.set("pinned", "1");
    add("pinned.", state.pinned);
  }
  return `#${fields}`;
}

/**
 * Changes the state. The page follows when the browser reports the new address.
 * @param {Partial<State>} changes
 */
function go(changes) {
  const state = currentState();
  if (state) location.hash = addressOf({ ...state, ...changes });
}

/** @param {Changes} one @param {Changes} other */
function sameChanges(one, other) {
  return Object.keys({ ...one, ...other }).every((key) => one[key] === other[key]);
}

/** @param {Variation} one @param {Variation} other */
function sameVariation(one, other) {
  return sameChanges(one.set, other.set) && one.quick === other.quick && one.text === other.text;
}

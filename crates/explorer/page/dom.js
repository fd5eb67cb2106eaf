// Building elements. A string child is always text, and never markup.
"use strict";
/* exported el, lessonHtml, button, paragraphs, saveFile */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean>} [attributes] `false` leaves one out.
 * @param {(Node | string | false | null)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.filter((child) => child !== false && child !== null));
  return element;
}

/** @param {Html} html */
function lessonHtml(html) {
  const element = el("div", { class: "prose" });
  element.innerHTML = html;
  return element;
}

/**
 * @param {string} text
 * @param {() => void} action
 * @param {Record<string, string | boolean>} [attributes]
 */
function button(text, action, attributes = {}) {
  const element = el("button", { type: "button", ...attributes }, text);
  element.addEventListener("click", action);
  return element;
}

/**
 * @param {string[]} texts
 * @param {string} kind Their class.
 */
function paragraphs(texts, kind) {
  return texts.map((text) => el("p", { class: kind }, text));
}

/** @param {Download} file */
function saveFile({ name, text }) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

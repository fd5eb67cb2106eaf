// A figure with its caption and its downloads. flushlab has drawn it, and has escaped all text in it.
"use strict";
/* global el, button, saveFile */
/* exported pictureElement, tableElement */

/** Pixels for each unit of a drawing. Any smaller, its text would be unreadable, so it scrolls instead. */
const LEAST_SCALE = 0.07;

/**
 * @param {Picture} picture
 * @param {[string, Download][]} files The experiment files that rerun it, each with its button's text.
 */
function pictureElement(picture, files) {
  const drawing = el("div", {
    class: "drawing",
    tabindex: "0",
    role: "group",
    "aria-label": `${picture.title}. The arrow keys go through its values.`,
  });
  for (const size of /** @type {const} */ (["wide", "narrow"])) {
    const holder = drawing.appendChild(el("div", { class: size }));
    holder.innerHTML = picture[size];
    // It would show as the browser's own tooltip, over ours.
    holder.querySelector("title")?.remove();
    const svg = holder.querySelector("svg");
    svg?.setAttribute("aria-label", picture.title);
    if (svg) svg.style.minWidth = `${LEAST_SCALE * svg.viewBox.baseVal.width}px`;
  }
  const figure = el("figure", { "data-name": picture.name }, el("h3", {}, picture.title), drawing);
  if (!picture.svg) return figure;

  const stem = `${files[0][1].name.replace(/\.toml$/, "")}-${picture.name}`;
  /** @type {[string, Download][]} */
  const downloads = [
    ["Figure (SVG)", { name: `${stem}.svg`, text: picture.svg }],
    ["Data (CSV)", { name: `${stem}.csv`, text: picture.csv }],
    ...files,
  ];
  const caption = el("details", {}, el("summary", {}, "Caption"), el("p", {}, picture.caption));
  const buttons = downloads.map(([text, file]) => button(text, () => saveFile(file), { class: "link" }));
  const saving = el("div", { class: "downloads" }, "Download: ", ...buttons);
  figure.append(el("figcaption", {}, picture.footnote !== "" && el("p", {}, picture.footnote), caption, saving));
  return figure;
}

/** @param {Table} table */
function tableElement({ caption, header, rows, note }) {
  const head = el("tr", {}, ...header.map((text) => el("th", { scope: "col" }, text)));
  const body = rows.map((row) => el("tr", {}, ...row.map((text) => el("td", {}, text))));
  const table = el("table", {}, el("caption", {}, caption), el("thead", {}, head), el("tbody", {}, ...body));
  const scroller = el("div", { class: "scroll", tabindex: "0", role: "group", "aria-label": caption }, table);
  return el("div", {}, scroller, note !== "" && el("p", { class: "quiet" }, note));
}

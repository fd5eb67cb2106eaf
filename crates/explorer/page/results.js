// The figures, sentences and tables of one set-up, filled in as its messages come.
"use strict";
/* global el, paragraphs, go, pictureElement, tableElement, hideTooltip */
/* exported Results */

class Results {
  constructor() {
    /** @type {Picture[]} */
    this.pictures = [];
    /**
     * The file that reruns what is shown, with its button's text.
     * @type {[string, Download][]}
     */
    this.files = [];
    /**
     * The figures that have the pinned set-up in them too, and that set-up's file.
     * @type {{ pictures: Picture[], file: [string, Download] } | null}
     */
    this.overlay = null;
    this.figureChoice = el("select", { id: "figure" });
    this.figureChoice.addEventListener("change", () => go({ figure: this.figureChoice.value }));
    this.pointChoice = el("select", { id: "point" });
    this.pointChoice.addEventListener("change", () => go({ point: this.pointChoice.value }));
    this.figureRow = el("p", { class: "row", hidden: true }, el("label", { for: "figure" }, "Figure"), this.figureChoice);
    this.pointRow = el("p", { class: "row look", hidden: true }, el("label", { for: "point" }, "Look closely at"), this.pointChoice);
    this.parts = {
      figure: el("div", { id: "main-figure" }),
      remarks: el("div", { id: "remarks" }),
      against: el("div", { id: "against" }),
      closeUp: el("div", { id: "close-up" }),
      tables: el("div", { id: "tables" }),
    };
    const { figure, remarks, against, closeUp, tables } = this.parts;
    this.element = el("div", { class: "results" }, this.figureRow, figure, remarks, this.pointRow, against, closeUp, tables);
  }

  /**
   * Dims what is shown until it is replaced, which is calmer than clearing it.
   * @param {boolean} isCompared
   */
  outdate(isCompared) {
    hideTooltip();
    for (const part of Object.values(this.parts)) part.classList.add("stale");
    if (!isCompared) this.parts.against.replaceChildren();
  }

  /** What has not been replaced belongs to another set-up, and must not pass for this one's. */
  dropOutdated() {
    for (const part of Object.values(this.parts)) {
      if (part.classList.contains("stale")) part.replaceChildren();
    }
    this.figureRow.hidden ||= this.parts.figure.classList.contains("stale");
    this.pointRow.hidden ||= this.parts.closeUp.classList.contains("stale");
  }

  /**
   * @param {Message} message
   * @param {State} state
   */
  receive(message, state) {
    switch (message.type) {
      case "experiment":
        this.files = message.download ? [["Experiment file", message.download]] : [];
        break;
      case "progress":
        if (message.draft) this.fill("figure", pictureElement(message.draft, []));
        break;
      case "results":
        this.showResults(message, state);
        break;
      case "close-up":
        this.showCloseUp(message);
        break;
      case "overlay":
        this.showOverlay(message, state);
        break;
      case "against":
        this.showAgainst(message);
        break;
    }
  }

  /** @param {string | null} name */
  showFigure(name) {
    const picture = this.pictures.find((picture) => picture.name === name) ?? this.pictures.at(0);
    this.figureChoice.value = picture?.name ?? "";
    const files = picture && this.overlay?.pictures.includes(picture) ? [...this.files, this.overlay.file] : this.files;
    this.fill("figure", picture ? pictureElement(picture, files) : el("p", {}, "No point gave a result to draw."));
  }

  /**
   * @param {Messages["results"]} results
   * @param {State} state
   */
  showResults({ pictures, tables, points, notes, warnings }, state) {
    this.pictures = pictures;
    /** @param {Picture} picture Default figures all have the experiment's title. */
    const text = ({ title, quantity }) => (pictures.filter((other) => other.title === title).length > 1 ? quantity : title);
    this.figureChoice.replaceChildren(...pictures.map((picture) => el("option", { value: picture.name }, text(picture))));
    this.figureRow.hidden = pictures.length < 2;
    this.showFigure(state.figure);
    const chosen = this.pointChoice.value;
    this.pointChoice.replaceChildren(...points.map(({ id, label }) => el("option", { value: id }, label)));
    this.pointChoice.value = chosen;
    this.pointRow.hidden = false;
    this.fill("remarks", ...paragraphs(warnings, "warning"), ...paragraphs(notes, "quiet"));
    const isOpen = this.parts.tables.querySelector("details")?.open ?? false;
    this.fill("tables", el("details", { open: isOpen }, el("summary", {}, "All values"), ...tables.map(tableElement)));
  }

  /** @param {Messages["close-up"]} closeUp */
  showCloseUp({ point, sentences, pictures, notes }) {
    this.pointChoice.selectedIndex = point;
    const figures = pictures.map((picture) => pictureElement(picture, this.files));
    this.fill("closeUp", sentenceList(sentences), ...figures, ...paragraphs(notes, "quiet"));
  }

  /**
   * @param {Messages["overlay"]} overlay
   * @param {State} state
   */
  showOverlay({ pictures, download }, state) {
    this.overlay = { pictures, file: ["Pinned experiment file", { ...download, name: `pinned-${download.name}` }] };
    this.pictures = this.pictures.map((plain) => pictures.find(({ name }) => name === plain.name) ?? plain);
    this.showFigure(state.figure);
  }

  /** @param {Messages["against"]} against */
  showAgainst({ pinned, sentences, expected_error }) {
    const heading = el("h3", {}, `Against the pinned set-up (${pinned})`);
    this.fill("against", heading, sentenceList(sentences), el("p", { class: "quiet" }, expected_error.join(" ")));
  }

  /**
   * @param {keyof Results["parts"]} name
   * @param {Node[]} children
   */
  fill(name, ...children) {
    this.parts[name].replaceChildren(...children);
    this.parts[name].classList.remove("stale");
  }
}

/** @param {string[]} sentences */
function sentenceList(sentences) {
  return el("ul", { class: "sentences" }, ...sentences.map((sentence) => el("li", {}, sentence)));
}

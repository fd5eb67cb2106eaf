// A control for each key, made from the registry's description of it.
"use strict";
/* global el, button, go, currentState, IS_SERVED, exportedNumber */
/* exported Controls, describeKey */

/** With more choices than this, running them all is not offered. */
const MOST_COMPARED = 8;

/**
 * A key that the registry lacks gets a plain control, and flushlab says what is wrong with it.
 * @param {string} key
 * @returns {KeyDescription}
 */
function describeKey(key) {
  return CATALOG.keys.find((known) => known.key === key) ?? { key, label: key, help: "", takes: "", choices: [] };
}

class Controls {
  /** @param {Lesson | undefined} lesson Its keys come first, and the others are folded away. */
  constructor(lesson) {
    this.lesson = lesson;
    /**
     * They outlast each answer, so that the focus and any half-typed value do too.
     * @type {Map<string, Control>}
     */
    this.all = new Map();
    /** @type {string | null} */
    this.lastChanged = null;
    /** @type {Record<string, string>} */
    this.values = {};
    this.first = el("div");
    this.others = el("div");
    const more = [this.others, this.finder()];
    this.more = el("details", { class: "more" }, el("summary", {}, lesson ? "More settings" : "Settings"), ...more);
    this.more.open = !lesson && matchMedia("(min-width: 60rem)").matches;
    this.element = el("div", {}, this.first, IS_SERVED && this.more);
  }

  /**
   * @param {Messages["experiment"]} experiment
   * @param {Changes} set
   */
  offer({ controls: offered, values }, set) {
    this.values = values;
    for (const [key, control] of this.all) {
      const isWanted = control.isAskedFor || offered.some((one) => one.key === key);
      if (!isWanted || (!IS_SERVED && !this.isOfLesson(key) && !Object.hasOwn(set, key))) {
        control.element.remove();
        this.all.delete(key);
      }
      control.usual = this.presentValue(key);
    }
    for (const { key, usual } of offered) {
      if (IS_SERVED || this.isOfLesson(key) || Object.hasOwn(set, key)) this.control(key).usual = usual;
    }
    this.show(set);
  }

  /** @param {Changes} set */
  show(set) {
    for (const [key, control] of this.all) {
      const isSet = Object.hasOwn(set, key);
      control.show(isSet ? set[key] : "");
      // What an exercise or an address has changed must be in sight.
      if (isSet && !this.more.open && control.element.parentNode === this.others) this.first.append(control.element);
    }
  }

  /**
   * Puts a message beside the control of `key`, or else the one that was used last.
   * @param {string | null} key
   * @param {string} message
   * @returns {boolean} Whether there is such a control.
   */
  blame(key, message) {
    const control = this.all.get(key ?? this.lastChanged ?? "");
    control?.complain(message);
    return control !== undefined;
  }

  /** @param {string} key */
  presentValue(key) {
    return Object.hasOwn(this.values, key) ? [this.values[key]] : [];
  }

  /** @param {string} key */
  isOfLesson(key) {
    return this.lesson?.controls.some((control) => control.key === key) ?? false;
  }

  /** @param {string} key */
  control(key) {
    let control = this.all.get(key);
    if (!control) {
      const suggested = this.lesson?.controls.find((own) => own.key === key)?.values ?? [];
      control = new Control(describeKey(key), suggested, (value) => this.change(key, value));
      control.usual = this.presentValue(key);
      this.all.set(key, control);
      (this.isOfLesson(key) || !IS_SERVED ? this.first : this.others).append(control.element);
    }
    return control;
  }

  /** @param {string} key @param {string} value Empty for the experiment's own. */
  change(key, value) {
    const state = currentState();
    if (!state) return;
    const own = value === "" ? [] : [[key, value]];
    const others = Object.entries(state.set).filter(([other]) => other !== key);
    // An export lacks some combinations, such as an exercise's with a control. The others then start over.
    const candidates = [others, others.filter(([other]) => this.isOfLesson(other)), []];
    const sets = candidates.map((kept) => Object.fromEntries([...kept, ...own]));
    this.lastChanged = key;
    go({ set: sets.find((set) => IS_SERVED || exportedNumber(state.name, set) >= 0) ?? sets[0] });
  }

  /** The box that adds a control for any key. */
  finder() {
    const options = CATALOG.keys.map(({ key, label }) => el("option", { value: key }, label));
    const input = el("input", { id: "finder", list: "keys", placeholder: "Such as wal.commit_delay", autocomplete: "off" });
    const form = el(
      "form",
      { class: "control" },
      el("label", { for: "finder" }, "Another setting"),
      el("div", { class: "row" }, input, el("button", {}, "Add")),
      el("datalist", { id: "keys" }, ...options),
    );
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      if (input.value.trim() === "") return;
      const control = this.control(input.value.trim());
      control.isAskedFor = true;
      control.show(control.value);
      control.input.focus();
      input.value = "";
    });
    return form;
  }
}

class Control {
  /**
   * @param {KeyDescription} description
   * @param {string[]} suggested A lesson's values. The first is the experiment's own.
   * @param {(value: string) => void} change
   */
  constructor(description, suggested, change) {
    const { key, label, help, takes, choices } = description;
    const id = `set.${encodeURIComponent(key)}`;
    this.description = description;
    this.suggested = suggested;
    /** @type {string[]} */
    this.usual = [];
    /** What the address holds for it. */
    this.value = "";
    this.isAskedFor = false;
    const attributes = { id, "aria-describedby": `${id}.error ${id}.help` };
    this.input =
      choices.length > 0 || !IS_SERVED
        ? el("select", attributes)
        : el("input", { ...attributes, autocomplete: "off", autocapitalize: "off", spellcheck: "false" });
    this.input.addEventListener("change", () => change(this.input.value.trim()));
    const isTyped = this.input instanceof HTMLInputElement;
    this.chips = (isTyped ? suggested : []).map((value, nth) => button(value, () => change(nth === 0 ? "" : value)));
    this.error = el("p", { class: "error", id: `${id}.error`, role: "alert" });
    const usage = isTyped && takes !== "" ? ` It takes ${takes}. Separate several values with commas.` : "";
    this.element = el(
      "div",
      { class: "control" },
      el("label", { for: id }, label),
      this.input,
      this.chips.length > 0 && el("div", { class: "chips", role: "group", "aria-label": label }, ...this.chips),
      this.error,
      el("details", {}, el("summary", {}, el("code", {}, key)), el("p", { id: `${id}.help` }, help + usage)),
    );
  }

  /** @param {string} value */
  show(value) {
    if (this.input instanceof HTMLSelectElement) {
      const options = this.options(value).map(([value, text]) => el("option", { value }, text));
      // Replacing them would close a list that is open.
      const spelled = options.map((option) => option.outerHTML).join("");
      if (spelled !== this.input.innerHTML) this.input.replaceChildren(...options);
      this.input.value = value;
    } else {
      this.input.placeholder = this.usual.join(", ");
      if (value !== this.value || document.activeElement !== this.input) this.input.value = value;
    }
    this.value = value;
    this.chips.forEach((chip, nth) => {
      chip.setAttribute("aria-pressed", String(value === (nth === 0 ? "" : this.suggested[nth])));
    });
    this.element.classList.toggle("changed", value !== "");
    this.complain("");
  }

  /** @param {string} message */
  complain(message) {
    this.error.textContent = message;
    this.input.setAttribute("aria-invalid", String(message !== ""));
  }

  /**
   * @param {string} present
   * @returns {[string, string][]} Each value with its text.
   */
  options(present) {
    const { key, choices } = this.description;
    const lesson = currentState()?.name ?? "";
    const suggested = this.suggested.slice(1).filter((value) => IS_SERVED || exportedNumber(lesson, { [key]: value }) >= 0);
    const all = IS_SERVED ? choices.map(([value]) => value) : [];
    const several = all.length > 1 && all.length <= MOST_COMPARED ? [all.join(",")] : [];
    const values = [...new Set([...suggested, ...all, ...several, present])].filter((value) => value !== "");
    /** @param {string} value */
    const text = (value) => {
      const title = choices.find(([choice]) => choice === value)?.[1];
      return value === several[0] ? "All, side by side" : title ? `${value}: ${title}` : value;
    };
    const own = this.usual.length > 0 ? `${this.usual.join(", ")} (as written)` : "As written";
    return [["", own], ...values.map((value) => /** @type {[string, string]} */ ([value, text(value)]))];
  }
}

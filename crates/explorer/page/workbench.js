// The controls beside the results. Each new state cancels the work for the one before.
"use strict";
/* global el, button, saveFile, LONGEST_TEXT, go, currentState, sameVariation, IS_SERVED, messagesFor, Controls, describeKey, Results */
/* exported Workbench */

class Workbench {
  /**
   * @param {Lesson | undefined} lesson
   * @param {(experiment: Messages["experiment"]) => void} [onExperiment]
   */
  constructor(lesson, onExperiment) {
    this.onExperiment = onExperiment;
    this.controls = new Controls(lesson);
    this.results = new Results();
    this.work = new AbortController();
    /** What was asked for last, and whether all of the answer has come. */
    this.asked = { request: "", text: /** @type {string | null} */ (null), isAnswered: false };
    /** @type {Messages["experiment"] | null} */
    this.experiment = null;
    /** The editor's text before the reader typed in it. */
    this.loaded = "";
    this.status = el("p", { id: "status", role: "status" });
    this.failure = el("div", { id: "failure", role: "alert" });
    this.pinnedNote = el("p", { id: "pinned", class: "quiet" });
    this.pin = button("", () => this.togglePin(), { id: "pin" });
    this.quick = el("input", { type: "checkbox", id: "quick" });
    this.quick.addEventListener("change", () => go({ quick: this.quick.checked }));
    this.editor = el("textarea", { id: "editor", rows: "18", spellcheck: "false", readonly: !IS_SERVED, "aria-label": "The experiment file" });
    this.editorError = el("p", { class: "error", id: "editor-error", role: "alert" });
    const run = button("Run the edited file", () => go({ text: this.editor.value }));
    this.file = el("details", { id: "file" }, el("summary", {}, "The experiment file"), this.editor, this.editorError, IS_SERVED && run);
    const reset = button("Start over", () => go({ set: {}, point: null, ...(currentState()?.kind !== "opened" && { text: null }) }), { id: "reset" });
    const quick = !lesson && el("p", {}, this.quick, el("label", { for: "quick" }, " Only its quick part"));
    const panel = el("aside", { "aria-label": "Controls" }, el("p", { class: "row" }, this.pin, reset), this.pinnedNote, quick, this.controls.element);
    const output = el("div", { class: "output" }, this.status, this.failure, this.results.element, this.file);
    this.element = el("div", { class: "workbench", tabindex: "-1" }, panel, output);
  }

  /** @param {State} state */
  show(state) {
    const request = JSON.stringify({ ...state, figure: null });
    if (request === this.asked.request && this.asked.isAnswered) return this.results.showFigure(state.figure);
    this.close();
    this.work = new AbortController();
    const isEdit = state.text !== this.asked.text;
    this.asked = { request, text: state.text, isAnswered: false };
    if (isEdit) this.load(state.text ?? this.editor.value);
    this.controls.show(state.set);
    this.quick.checked = state.quick;
    this.showPin(state);
    this.failure.replaceChildren();
    this.editorError.textContent = "";
    this.results.outdate(state.pinned !== null && !sameVariation(state, state.pinned));
    this.say("working", IS_SERVED ? "Starting…" : "Loading…");
    void this.follow(state, isEdit, this.work.signal);
  }

  /** @param {string} text */
  load(text) {
    this.editor.value = text;
    this.loaded = this.editor.value;
  }

  close() {
    this.work.abort();
  }

  /**
   * @param {State} state
   * @param {boolean} isEdit Whether the file's text is what has changed.
   * @param {AbortSignal} signal
   */
  async follow(state, isEdit, signal) {
    let summary = "Precomputed by the simulator.";
    try {
      for await (const message of messagesFor(state, signal)) {
        if (signal.aborted) return;
        this.results.receive(message, state);
        if (message.type === "experiment") {
          this.experiment = message;
          this.controls.offer(message, state.set);
          this.quick.disabled = message.is_always_quick;
          this.quick.checked ||= message.is_always_quick;
          this.showPin(state);
          // The file may have changed on the disk. What the reader has typed is not lost for that.
          if (state.text === null && this.editor.value === this.loaded) this.load(message.text);
          this.onExperiment?.(message);
        } else if (message.type === "progress") {
          const { done, saved, total } = message;
          summary = `${total} simulated point${total === 1 ? "" : "s"}${saved > 0 ? `, ${saved} of them saved already` : ""}.`;
          this.say("working", done < total ? `Simulating: ${done} of ${total} points…` : "Drawing…");
        } else if (message.type === "refusal") {
          this.refuse(message, state.text !== null && (isEdit || message.fault === "file"));
        } else if (message.type === "end") {
          this.results.dropOutdated();
          this.asked.isAnswered = true;
          this.say("done", summary);
        }
      }
    } catch (error) {
      if (signal.aborted) return;
      const text = error instanceof Error ? error.message : String(error);
      this.failure.replaceChildren(el("p", { class: "error" }, text), button("Try again", () => this.show(state)));
      this.results.dropOutdated();
      this.say("failed", "No results.");
    } finally {
      if (!signal.aborted) this.controls.lastChanged = null;
    }
  }

  /**
   * @param {Messages["refusal"]} refusal
   * @param {boolean} isInEditor Whether the cause is in the edited text.
   */
  refuse({ message, help, key, fault }, isInEditor) {
    const text = help ? `${message}\nhelp: ${help}` : message;
    if (fault === "pinned") {
      this.failure.replaceChildren(el("p", { class: "error" }, `The pinned set-up: ${text}`));
    } else if (isInEditor && key === null) {
      this.file.open = true;
      this.editorError.textContent = text;
    } else if (fault === "file" || !this.controls.blame(key, text)) {
      this.failure.replaceChildren(el("p", { class: "error" }, text));
    }
    // A set-up that is too large for the explorer can still be run on the command line.
    const download = fault === "changes" && key === null && this.experiment?.download;
    if (download) this.failure.append(button("Download the experiment file", () => saveFile(download)));
    this.results.dropOutdated();
    this.say("refused", fault === "pinned" ? "Nothing was compared." : "This set-up was refused.");
  }

  togglePin() {
    const state = currentState();
    if (!state) return;
    const { set, quick, text } = IS_SERVED ? state : { set: {}, quick: false, text: null };
    // A copy lets the reader compare with what an editor saves later.
    const written = state.kind === "file" ? this.experiment?.text : undefined;
    const copy = written !== undefined && written.length <= LONGEST_TEXT ? written : null;
    go({ pinned: state.pinned ? null : { set, quick, text: text ?? copy } });
  }

  /** @param {State} state */
  showPin(state) {
    const words = IS_SERVED ? ["Pin this set-up", "Unpin"] : ["Compare with the start", "Stop comparing"];
    this.pin.textContent = words[state.pinned ? 1 : 0];
    this.pinnedNote.textContent = "";
    if (!state.pinned) return;
    const changes = Object.entries(state.pinned.set).map(([key, value]) => `${describeKey(key).label} ${value}`);
    if (state.pinned.quick) changes.push("its quick part");
    const isSameFile = [state.text, state.text ?? this.experiment?.text].includes(state.pinned.text);
    if (!isSameFile) changes.push("another version of the file");
    const next = isSameFile && sameVariation(state, { ...state.pinned, text: state.text }) ? " Now change a control." : "";
    this.pinnedNote.textContent = `Pinned: ${changes.join(", ") || "the experiment as written"}.${next}`;
  }

  /**
   * @param {"working" | "done" | "refused" | "failed"} phase
   * @param {string} text
   */
  say(phase, text) {
    this.status.dataset.phase = phase;
    this.status.textContent = text;
  }
}

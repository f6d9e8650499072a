// A table to pick people from. The server keeps nothing, so the table is sent again for each person who is picked.

import { postFiles } from "./api.js";
import { button, byId, fill, html, onFiles } from "./dom.js";
import { count, listed } from "./words.js";

const MOST_SUGGESTED = 200;
const MOST_FILES_NAMED = 2;
const TYPING_PAUSE_MS = 400;

export class TablePicker {
  #turn = 0;
  #pause;
  #table = null;
  #participants = [];
  #chosen = "";

  /** `leaving` is called when the ID no longer names the person on show; `picked` with the next one, or with nobody. */
  constructor(limits, { leaving, picked }) {
    Object.assign(this, { limits, leaving, picked });
    const box = byId("participant");
    onFiles("load-table", "table-file", (files) => this.#load({ files, options: {} }));
    box.addEventListener("input", () => this.#pick(box.value, TYPING_PAUSE_MS));
    box.addEventListener("keydown", ({ key }) => key === "Enter" && this.#pick(box.value));
    byId("previous").addEventListener("click", () => this.#step(-1));
    byId("next").addEventListener("click", () => this.#step(1));
  }

  forget() {
    this.#table = null;
    this.#participants = [];
    this.pointAt("");
    byId("picker").hidden = true;
    fill(byId("table-status"));
  }

  /** Show this ID if the table has it, and drop any answer that is still to come. */
  pointAt(participant) {
    this.#interrupt();
    this.#chosen = byId("participant").value = this.#participants.includes(participant) ? participant : "";
    this.#suggest("");
  }

  #interrupt() {
    clearTimeout(this.#pause);
    return ++this.#turn;
  }

  #pick(typed, pause = 0) {
    this.#interrupt();
    this.#suggest(typed);
    this.leaving();
    const participant = typed.trim();
    this.#pause = setTimeout(() => (participant ? this.#load(this.#table, participant) : this.picked({})), pause);
  }

  #step(by) {
    const participants = this.#participants;
    this.pointAt(participants.at((participants.indexOf(this.#chosen) + by) % participants.length));
    this.#pick(this.#chosen);
  }

  async #load(table, participant) {
    const turn = this.#interrupt();
    if (!participant) fill(byId("table-status"), html("p", {}, "Reading…"));
    const answer = await postFiles("table", table.files, this.limits, { ...table.options, ...(participant && { participant }) });
    if (turn !== this.#turn) return;
    if (answer.error) return this.#refuse(answer, table, participant);
    this.#table = table;
    this.#participants = answer.participants;
    this.#chosen = answer.participant;
    // What is being typed stays as it is.
    if (!participant || document.activeElement !== byId("participant")) this.pointAt(answer.participant);
    byId("picker").hidden = false;
    fill(byId("table-status"), describe(table, answer));
    this.picked(answer);
  }

  #refuse({ error, unreachable, remedies = [] }, table, participant) {
    const offer = ({ label, options }) =>
      button(label, () => this.#load({ ...table, options: { ...table.options, ...options } }, participant));
    const offers = (unreachable ? [{ label: "Try again" }] : remedies).map(offer);
    const complaint = account(html("p", { class: "problem" }, error));
    fill(byId("table-status"), complaint, html("div", { class: "buttons" }, offers));
    if (participant) this.picked({});
  }

  #suggest(typed) {
    const matching = this.#participants.filter((id) => id.toLowerCase().includes(typed.toLowerCase()));
    fill(byId("participants"), matching.slice(0, MOST_SUGGESTED).map((id) => html("option", { value: id })));
  }
}

/** The notes are folded away, since they may name hundreds of columns. */
function describe({ files }, { participants, notes }) {
  const names = listed(files.map((file) => file.name), MOST_FILES_NAMED);
  const summary = html("summary", {}, `${count(notes.length, "note")} on reading it`);
  return [
    html("p", {}, `${names}: ${count(participants.length, "participant")}.`),
    notes.length && html("details", {}, summary, account(notes.map((note) => html("p", {}, note)))),
  ];
}

const account = (lines) => html("div", { class: "account", tabindex: 0 }, lines);

// Tables and scans. The server keeps nothing, so a table is sent again for each person who is picked.

import { postFiles } from "./api.js";
import { byId, fill, html } from "./dom.js";
import { count } from "./words.js";

const MOST_SUGGESTED = 200;

export class TablePicker {
  #turn = 0;

  constructor(limits, picked) {
    this.limits = limits;
    this.picked = picked;
    onFiles("load-table", "table-file", (files) => this.#load(files, {}));
    byId("participant").addEventListener("input", ({ target }) => this.#suggest(target.value));
    byId("participant").addEventListener("change", ({ target }) => this.#pick(target.value.trim()));
    byId("previous").addEventListener("click", () => this.#step(-1));
    byId("next").addEventListener("click", () => this.#step(1));
  }

  forget() {
    this.#turn++;
    this.files = this.participants = [];
    byId("picker").hidden = true;
    fill(byId("participants"));
    fill(byId("table-status"));
  }

  async #load(files, options) {
    const turn = ++this.#turn;
    say("table-status", "Reading…");
    const answer = await postFiles("api/table", files, this.limits, options);
    if (turn !== this.#turn) return;
    if (answer.error) return this.#refuse(answer, files, options);
    Object.assign(this, { files, options, participants: answer.participants });
    byId("picker").hidden = false;
    byId("participant").value = answer.participant;
    this.#suggest("");
    const notes = answer.notes.map((note) => html("p", {}, note));
    fill(
      byId("table-status"),
      html("p", {}, `${files.map((file) => file.name).join(", ")}: ${count(answer.participants.length, "participant")}.`),
      notes.length && html("details", {}, html("summary", {}, `${count(notes.length, "note")} on reading it`), notes),
    );
    this.picked(answer);
  }

  #refuse({ error, remedies = [] }, files, options) {
    const offer = (remedy) =>
      html("button", { type: "button", click: () => this.#load(files, { ...options, ...remedy.options }) }, remedy.label);
    fill(byId("table-status"), html("p", { class: "problem" }, error), html("div", { class: "buttons" }, remedies.map(offer)));
  }

  #pick(participant) {
    if (participant) this.#load(this.files, { ...this.options, participant });
  }

  #step(by) {
    const { participants } = this;
    const next = participants.at((participants.indexOf(byId("participant").value) + by) % participants.length);
    byId("participant").value = next;
    this.#pick(next);
  }

  #suggest(typed) {
    const matching = this.participants.filter((id) => id.toLowerCase().includes(typed.toLowerCase()));
    fill(byId("participants"), matching.slice(0, MOST_SUGGESTED).map((id) => html("option", { value: id })));
  }
}

export class ScanPicker {
  #turn = 0;

  constructor(model, measured) {
    this.limits = model.limits;
    this.measured = measured;
    byId("scan").hidden = !model.takes_scan;
    onFiles("load-scan", "scan-file", (files) => this.#load(files));
    byId("remove-scan").addEventListener("click", () => {
      this.forget();
      byId("load-scan").focus();
      measured(null);
    });
  }

  /** Also drops a scan that is still being measured, so that it cannot land on another person. */
  forget() {
    this.#turn++;
    byId("remove-scan").hidden = true;
    say("scan-status", "One .nii or .nii.gz file, or all the DICOM files of one series.");
  }

  async #load(files) {
    this.forget();
    this.measured(null);
    const turn = this.#turn;
    say("scan-status", "Measuring the scan. This takes some seconds, and up to a minute the first time…");
    const answer = await postFiles("api/scan", files, this.limits);
    if (turn !== this.#turn) return;
    if (answer.error) return say("scan-status", answer.error, "problem");
    byId("remove-scan").hidden = false;
    say("scan-status", `${files[0].name} is measured. Its values take the place of any others for MRI.`);
    this.measured(answer.scan);
  }
}

const say = (id, text, tone) => fill(byId(id), html("p", { class: tone }, text));

function onFiles(button, input, chosen) {
  byId(button).addEventListener("click", () => byId(input).click());
  byId(input).addEventListener("change", ({ target }) => {
    const files = [...target.files];
    target.value = "";
    if (files.length) chosen(files);
  });
}

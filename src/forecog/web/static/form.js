// The chosen visit's fields, grouped by modality.

import { byId, fill, html } from "./dom.js";
import { Field } from "./field.js";
import { drawScan, onScanChosen, scanned } from "./scan.js";
import { drawTabs, onTabChosen } from "./tabs.js";
import { count } from "./words.js";

const GROUPS = {
  demographics: "The person",
  cognitive: "Cognition and function",
  mri: "MRI",
  pet: "PET",
  csf: "Cerebrospinal fluid",
  plasma: "Blood",
  other: "Other measures",
  context: "Setting",
};
const SOURCES = { freesurfer: "FreeSurfer", forecog: "forecog mri", elecsys: "Elecsys" };
const FEWEST_FOLDED = 4;
const CLOCKS = {
  years: { name: "years", label: "Time", unit: "years", low: null, allowed: "From any day you like" },
  date: { name: "date", label: "Date", unit: "", kind: "date" },
};

export class Form {
  #opened = new Set();
  #fields = [];
  #remarks = {};

  /** `changed` is called after each edit, and `removed` with the way to put a visit back. */
  constructor({ changed, removed }) {
    this.removed = removed;
    this.changed = () => {
      this.#update();
      changed();
    };
    byId("form").addEventListener("submit", (event) => event.preventDefault());
    byId("add-visit").addEventListener("click", () => this.#add(1));
    byId("add-earlier").addEventListener("click", () => this.#add(-1));
    byId("remove-visit").addEventListener("click", () => this.#remove());
    byId("clock").addEventListener("click", () => this.#changeClock());
    onTabChosen((position) => this.show(this.person, this.person.visits[position]));
    onScanChosen(this);
  }

  show(person, visit = person.counted.at(-1) ?? person.visits.at(-1)) {
    if (person !== this.person) this.#remarks = {};
    Object.assign(this, { person, visit });
    this.#fields = [];
    const first = [person.model.fields.find((field) => field.name === "diagnosis"), CLOCKS[person.clock]];
    fill(byId("occasion"), first.filter(Boolean).map((field) => this.#field(field)));
    fill(byId("measures"), Object.keys(GROUPS).map((modality) => this.#group(modality)));
    this.#update();
  }

  /** Put an answer's `problems` and `doubts` beside their fields. */
  mark(remarks) {
    this.#remarks = remarks;
    this.#update();
  }

  #update() {
    const { person, visit } = this;
    const { problems = [], doubts = [] } = this.#remarks;
    for (const each of this.#fields) {
      const { field } = each;
      const isTime = field === CLOCKS[person.clock];
      const isHere = ({ name, visits }) =>
        (isTime ? Object.hasOwn(CLOCKS, name) : name === field.name) && (field.constant || visits.includes(visit));
      each.update({
        value: valueAt(visit, field),
        earlier: isTime ? undefined : person.before(visit, field.name),
        locked: false,
        ...scanned(person.scans.get(visit), field),
        problem: problems.find(isHere)?.message,
        doubt: doubts.find(isHere)?.message,
      });
    }
    drawTabs(person, visit, problems.flatMap((problem) => problem.visits));
    drawScan(person, visit);
    const several = person.visits.length > 1;
    byId("add-visit").disabled = byId("add-earlier").disabled = person.visits.length >= person.model.limits.visits;
    byId("remove-visit").hidden = !several;
    byId("uncounted").hidden = !several || person.counted.includes(visit);
    byId("clock").textContent = person.clock === "date" ? "Use years" : "Use dates";
  }

  #group(modality) {
    const fields = this.person.model.fields.filter((field) => field.name !== "diagnosis" && groupOf(field) === modality);
    if (!fields.length) return null;
    const minor = fields.filter((field) => !field.main);
    const others = minor.length >= FEWEST_FOLDED ? minor : [];
    const main = fields.filter((field) => !others.includes(field));
    const sources = new Set(fields.map(({ source }) => SOURCES[source.split(":")[0]] ?? source).filter(Boolean));
    return html(
      "fieldset",
      {},
      html("legend", {}, GROUPS[modality], sources.size && html("span", {}, ` measured by ${[...sources].join(", ")}`)),
      main.length && html("div", { class: "fields" }, main.map((field) => this.#field(field))),
      others.length && this.#folded(modality, others, main.length ? "more measure" : "measure"),
    );
  }

  #folded(modality, fields, noun) {
    const filled = fields.filter(({ name }) => Object.hasOwn(this.visit, name)).length;
    const toggle = ({ target }) => (target.open ? this.#opened.add(modality) : this.#opened.delete(modality));
    return html(
      "details",
      { open: this.#opened.has(modality), toggle },
      html("summary", {}, count(fields.length, noun), filled && html("span", {}, `, ${filled} filled in`)),
      html("div", { class: "fields" }, fields.map((field) => this.#field(field))),
    );
  }

  #field(field) {
    const { person, visit } = this;
    const drawn = new Field(field, `field-${this.#fields.length}`, valueAt(visit, field), (text) => {
      person.set(visit, field, text);
      this.changed();
    });
    this.#fields.push(drawn);
    return drawn.element;
  }

  #add(step) {
    this.show(this.person, this.person.addVisit(step));
    this.#focusOnTime();
  }

  #remove() {
    const { person, visit } = this;
    const position = person.visits.indexOf(visit);
    const wasCounted = person.counted.includes(visit);
    const putBack = person.removeVisit(visit);
    this.show(person, person.visits[position] ?? person.visits.at(-1));
    byId("tabs").querySelector("[aria-selected=true]").focus();
    if (wasCounted) this.removed(person, visit, putBack);
    this.changed();
  }

  #changeClock() {
    this.person.changeClock();
    this.show(this.person, this.visit);
    this.#focusOnTime();
    this.changed();
  }

  #focusOnTime() {
    const control = byId("occasion").querySelector("input");
    control.focus();
    control.select();
  }
}

const valueAt = (visit, { name }) => (Object.hasOwn(visit, name) ? visit[name] : undefined);

const groupOf = ({ modality }) => (modality === "genetics" ? "demographics" : modality in GROUPS ? modality : "other");

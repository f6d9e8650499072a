// The visits as tabs, and the chosen visit's fields, grouped by modality.

import { byId, fill, html } from "./dom.js";
import { drawField, remark } from "./field.js";
import { count } from "./words.js";

const GROUPS = {
  demographics: "The person",
  cognitive: "Cognition and function",
  mri: "MRI",
  pet: "PET",
  csf: "Cerebrospinal fluid",
  other: "Other measures",
  context: "Setting",
};
const SOURCES = { freesurfer: "FreeSurfer", forecog: "forecog mri", elecsys: "Elecsys" };
const FEWEST_FOLDED = 4;
const YEARS = { name: "years", label: "Years since the first visit", unit: "", low: 0 };

export class Form {
  #opened = new Set();
  #verdict = {};

  constructor(model, changed) {
    this.model = model;
    this.changed = changed;
    byId("form").addEventListener("submit", (event) => event.preventDefault());
    byId("add-visit").addEventListener("click", () => this.#add());
    byId("tabs").addEventListener("keydown", (event) => this.#move(event));
  }

  show(person, position = person.visits.length - 1) {
    if (person !== this.person) this.#verdict = {};
    this.person = person;
    this.position = position;
    fill(byId("tabs"), person.visits.map((_, each) => this.#tab(each)));
    fill(byId("visit"), this.#heading(), Object.keys(GROUPS).map((modality) => this.#group(modality)));
    byId("visit").setAttribute("aria-labelledby", `tab-${position}`);
    byId("add-visit").disabled = person.visits.length >= this.model.limits.visits;
    this.mark(this.#verdict);
  }

  /** Put the server's problems, and the values that it found unusual, beside their fields. */
  mark(verdict) {
    this.#verdict = verdict;
    const { problems = [], unusual = [], values = {} } = verdict;
    const visit = this.person.visits[this.position];
    for (const control of byId("visit").querySelectorAll("input, select")) {
      const { name } = control;
      const problem = problems.find((each) => each.name === name && each.visits.includes(this.position + 1));
      const rare = unusual.includes(name) && visit[name] === values[name];
      remark(control, { problem: problem?.message, caution: rare ? "Unusual for this model." : "" });
    }
    for (const [position, tab] of [...byId("tabs").children].entries()) {
      tab.classList.toggle("faulty", problems.some((each) => each.visits.includes(position + 1)));
    }
  }

  #tab(position) {
    const selected = position === this.position;
    const state = { "aria-selected": String(selected), "aria-controls": "visit", tabindex: selected ? 0 : -1 };
    const attributes = { type: "button", role: "tab", id: `tab-${position}`, "aria-label": `Visit ${position + 1}` };
    const word = selected || this.person.visits.length <= 4 ? "Visit " : "";
    return html("button", { ...attributes, ...state, click: () => this.#choose(position) }, `${word}${position + 1}`);
  }

  #heading() {
    const several = this.person.visits.length > 1;
    const diagnosis = this.model.fields.find((field) => field.name === "diagnosis");
    const remove = { type: "button", class: "plain", id: "remove-visit", click: () => this.#remove() };
    return [
      html("div", { class: "fields" }, this.#field(diagnosis), several && this.#field(YEARS)),
      several && html("button", remove, "Remove this visit"),
    ];
  }

  #group(modality) {
    const fields = this.model.fields.filter((field) => field.name !== "diagnosis" && groupOf(field) === modality);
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
    const filled = fields.filter(({ name }) => Object.hasOwn(this.person.visits[this.position], name)).length;
    const toggle = ({ target }) => (target.open ? this.#opened.add(modality) : this.#opened.delete(modality));
    return html(
      "details",
      { open: this.#opened.has(modality), toggle },
      html("summary", {}, count(fields.length, noun), filled && html("span", {}, `, ${filled} filled in`)),
      html("div", { class: "fields" }, fields.map((field) => this.#field(field))),
    );
  }

  #field(field) {
    const { person, position } = this;
    const scanned = field.modality === "mri" ? person.scanned(field.name) : undefined;
    const locked = scanned !== undefined;
    const visit = person.visits[position];
    const latest = person.visits.every((other) => !(other.years > visit.years));
    return drawField(field, `field-${this.model.fields.indexOf(field)}`, {
      value: locked ? (latest ? scanned : undefined) : Object.hasOwn(visit, field.name) ? visit[field.name] : undefined,
      earlier: locked || field === YEARS ? undefined : person.values(field.name, visit.years).at(-1),
      locked,
      change: (text) => {
        person.set(position, field, text);
        this.changed();
      },
    });
  }

  #choose(position) {
    this.show(this.person, position);
    byId(`tab-${position}`).focus();
  }

  #move(event) {
    const visits = this.person.visits.length;
    const target = { ArrowLeft: this.position - 1, ArrowRight: this.position + 1, Home: 0, End: visits - 1 }[event.key];
    if (target === undefined) return;
    event.preventDefault();
    this.#choose((target + visits) % visits);
  }

  #add() {
    this.person.addVisit();
    this.#choose(this.person.visits.length - 1);
    this.changed();
  }

  #remove() {
    this.person.removeVisit(this.position);
    this.#verdict = {};
    this.#choose(Math.min(this.position, this.person.visits.length - 1));
    this.changed();
  }
}

const groupOf = (field) => (field.modality === "genetics" ? "demographics" : field.modality);

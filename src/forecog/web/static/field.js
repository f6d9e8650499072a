// One labelled control, with its range and a place for what is wrong with it.

import { html } from "./dom.js";
import { choice, short, unit } from "./words.js";

/** It is drawn once for a visit, and then only updated, so that nothing disturbs what is being typed in it. */
export class Field {
  constructor(field, id, value, change) {
    const input = (event) => change(event.target.value);
    const shared = { id, name: field.name, "aria-describedby": `${id}-hint ${id}-remark`, required: field.required, input };
    this.field = field;
    this.control = field.kind === "category" ? menu(field, value, shared) : box(field, value, shared);
    this.hint = html("small", { id: `${id}-hint` });
    this.remark = html("p", { id: `${id}-remark` });
    const label = html("label", { for: id }, field.label, unit(field) && html("span", {}, ` ${unit(field)}`));
    this.element = html("div", { class: "field" }, label, this.control, html("div", {}, this.hint, this.remark));
  }

  /** `earlier` is its value at an earlier visit. While `locked`, it shows a scan's `value` and not the typed one. */
  update({ value, earlier, locked, problem = "", doubt = "" }) {
    const { control, field } = this;
    if (locked || control.disabled) control.value = shown(value);
    control.disabled = locked;
    if (field.kind === "category") {
      control.options[0].text = earlier === undefined ? "Not known" : `Was: ${choice(field.name, earlier)}`;
    } else {
      control.placeholder = typeof earlier !== "number" ? "" : field.name === "age" ? "worked out" : `was ${short(earlier)}`;
    }
    this.hint.textContent = locked ? "From the scan" : [field.required && "Needed", hint(field)].filter(Boolean).join(". ");
    this.remark.className = problem ? "problem" : "caution";
    this.remark.textContent = problem || doubt;
    control.setAttribute("aria-invalid", Boolean(problem));
    if (problem) control.closest("details")?.setAttribute("open", "");
  }
}

const shown = (value) => (typeof value === "number" ? short(value) : (value ?? ""));

function box(field, value, shared) {
  if (field.kind === "date") return html("input", { ...shared, type: "date", max: "9999-12-31", value });
  // A phone's keypad of decimals has no minus sign.
  const inputmode = field.low !== null && field.low >= 0 ? "decimal" : null;
  return html("input", { ...shared, value: shown(value), inputmode, spellcheck: "false" });
}

function menu(field, value, shared) {
  const options = [...new Set([...field.choices, ...(value === undefined ? [] : [String(value)])])];
  const option = (each) => html("option", { value: each, selected: each === String(value) }, choice(field.name, each));
  return html("select", shared, html("option", { value: "" }), options.map(option));
}

function hint(field) {
  if (field.name === "diagnosis" && !field.input) return "Only rules outcomes out";
  if (field.allowed) return field.allowed;
  return field.usual ? `Usually ${[...new Set(field.usual)].map((end) => short(end)).join(" to ")}` : "";
}
